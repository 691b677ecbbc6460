import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class FractionTest {
    @Test
    void reduces() {
        assertEquals("2/3", Fraction.reduce(10, 15));
    }

    @Test
    void movesTheSignToTheTop() {
        assertEquals("-1/2", Fraction.reduce(2, -4));
    }
}

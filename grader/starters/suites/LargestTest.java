import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class LargestTest {
    @Test
    void threeNumbers() {
        assertEquals(9, Largest.of(3, 9, 4));
    }

    @Test
    void oneNumber() {
        assertEquals(5, Largest.of(5));
    }

    @Test
    void negativeNumbers() {
        assertEquals(-2, Largest.of(-7, -2, -5));
    }
}

import java.math.BigInteger;

public class Fraction {
    public static String reduce(int top, int bottom) {
        int divisor = BigInteger.valueOf(top).gcd(BigInteger.valueOf(bottom)).intValue();
        if (bottom < 0) divisor = -divisor;
        return top / divisor + "/" + bottom / divisor;
    }

    public static void main(String[] args) {
        System.out.println(reduce(Integer.parseInt(args[0]), Integer.parseInt(args[1])));
    }
}

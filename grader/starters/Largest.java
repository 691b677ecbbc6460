import java.util.Scanner;

public class Largest {
    public static void main(String[] args) {
        Scanner input = new Scanner(System.in);
        if (!input.hasNextInt()) {
            System.err.println("no numbers");
            System.exit(1);
        }
        int largest = Integer.MIN_VALUE;
        while (input.hasNextInt()) {
            largest = Math.max(largest, input.nextInt());
        }
        System.out.println(largest);
    }
}

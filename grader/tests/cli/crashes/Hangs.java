class Hangs {
    static void spin() {
        while (true) {}
    }

    static synchronized void enter() {}

    public static synchronized void main(String[] args) throws Exception {
        Thread thread = new Thread(args[0].equals("spin") ? Hangs::spin : Hangs::enter);
        thread.start();
        thread.join();
    }
}

package grader;

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;

/** What JUnit 4 and 5 share: the chosen cases, and the events that tell grader of each. It must compile as Java 8. */
final class Events {
    private static final int KEPT = 8000, MOST_FRAMES = 20;
    private static final String LIBRARIES = "(java|javax|jdk|sun|junit|grader|org\\.(junit|opentest4j|hamcrest))\\..*";
    private static final PrintStream STREAM = new PrintStream(new FileOutputStream(FileDescriptor.out));
    /** Empty if all are chosen. */
    static final Set<String> CHOSEN = new HashSet<>();

    static {
        try {
            CHOSEN.addAll(Files.readAllLines(Paths.get(System.getProperty("grader.chosen"))));
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
        // A program that closes System.out would silence the events.
        System.setOut(new PrintStream(System.out, true) {
            @Override
            public void close() {
                flush();
            }
        });
    }

    static String id(String className, String name) {
        return (className + "#" + name).replaceAll("[\\p{Cntrl}\\p{Cs}]", " ");
    }

    static boolean isChosen(String id) {
        return CHOSEN.isEmpty() || CHOSEN.contains(id);
    }

    static void start(String id, String title) {
        send("{\"start\":{\"id\":" + quoted(id) + ",\"title\":" + (title == null ? "null" : quoted(title)) + "}}");
    }

    static void end(String id, String outcome) {
        send("{\"end\":[" + quoted(id) + "," + outcome + "]}");
    }

    static void broken(String startOfIds, String outcome) {
        send("{\"broken\":[" + quoted(startOfIds) + "," + outcome + "]}");
    }

    static String passed() {
        return "{\"verdict\":\"passed\"}";
    }

    static String skipped(String why) {
        return "{\"verdict\":\"skipped\",\"message\":" + quoted(why == null ? "" : why) + "}";
    }

    /** Its trace has only the course's and the student's lines. */
    static String failed(Throwable error) {
        if (error instanceof ExceptionInInitializerError && error.getCause() != null) error = error.getCause();
        boolean isAssertion = error instanceof AssertionError;
        String said = error.getMessage() == null ? "" : error.getMessage().trim().replaceAll("\\s*\n\\s*", " ");
        String message = !isAssertion ? error.getClass().getSimpleName() + (said.isEmpty() ? "" : ": " + said)
                : said.isEmpty() ? "An assertion failed." : said;
        StringJoiner details = new StringJoiner("\n"), places = new StringJoiner(",", "[", "]");
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < 4; cause = cause.getCause(), depth++) {
            details.add((depth == 0 ? "" : "Caused by: ") + cause);
            int frames = 0;
            for (StackTraceElement frame : cause.getStackTrace()) {
                if (frame.getClassName().matches(LIBRARIES) || frame.getFileName() == null) continue;
                if (frames++ == MOST_FRAMES) break;
                details.add("    at " + frame);
                if (depth == 0) places.add("[" + quoted(frame.getFileName()) + "," + Math.max(frame.getLineNumber(), 0) + "]");
            }
        }
        return "{\"verdict\":\"" + (isAssertion ? "failed" : "error") + "\",\"message\":" + quoted(message)
                + ",\"details\":" + quoted(details.toString()) + ",\"places\":" + places + "}";
    }

    private static String quoted(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (char c : text.substring(0, Math.min(text.length(), KEPT)).toCharArray()) {
            json.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : String.valueOf(c));
        }
        return json.append('"').toString();
    }

    private static void send(String event) {
        System.out.flush();
        System.err.flush();
        byte[] line = ("@grader-event " + event + "\n").getBytes(StandardCharsets.UTF_8);
        STREAM.write(line, 0, line.length);
    }
}

package grader;

import java.util.*;
import org.junit.runner.*;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.*;

/** Takes the place of JUnitCore's main method, which has no option for a listener. */
public final class Junit4 extends RunListener {
    /** The name of the case that JUnit makes up for a class that it cannot run. */
    private static final String UNUSABLE = "initializationError";
    private String outcome;

    public static void main(String[] arguments) throws Exception {
        List<Class<?>> classes = new ArrayList<>();
        Filter filter = new Chosen();
        for (Iterator<String> words = Arrays.asList(arguments).iterator(); words.hasNext(); ) {
            String word = words.next();
            if (word.startsWith("--filter")) {
                filter = filter.intersect(staffsFilter(word.equals("--filter") ? words.next() : word.split("=", 2)[1]));
            } else if (!word.equals("--")) {
                classes.add(Class.forName(word, false, ClassLoader.getSystemClassLoader()));
            }
        }
        JUnitCore core = new JUnitCore();
        core.addListener(new Junit4());
        core.run(Request.classes(classes.toArray(new Class<?>[0])).filterWith(filter));
        // Threads that a case has left behind must not keep it running, nor may a failure keep a later command from it.
        System.exit(0);
    }

    private static Filter staffsFilter(String option) throws Exception {
        String[] parts = option.split("=", 2);
        FilterFactory factory = (FilterFactory) Class.forName(parts[0]).getConstructor().newInstance();
        return factory.createFilter(new FilterFactoryParams(Description.EMPTY, parts.length > 1 ? parts[1] : ""));
    }

    private static String id(Description test) {
        return Events.id(test.getClassName(), test.getMethodName() == null ? "" : test.getMethodName());
    }

    private static boolean isCase(Description test) {
        return test.isTest() && !UNUSABLE.equals(test.getMethodName());
    }

    @Override
    public void testStarted(Description test) {
        outcome = null;
        if (isCase(test)) Events.start(id(test), null);
    }

    @Override
    public void testAssumptionFailure(Failure failure) {
        outcome = Events.skipped(failure.getMessage());
    }

    @Override
    public void testFailure(Failure failure) {
        Description failed = failure.getDescription();
        if (failed.isSuite()) {
            failAll(failed, Events.failed(failure.getException()));
        } else if (!isCase(failed)) {
            Events.broken(failed.getClassName() + "#", Events.failed(failure.getException()));
        } else if (outcome == null) {
            outcome = Events.failed(failure.getException());
        }
    }

    private static void failAll(Description group, String outcome) {
        if (group.isTest() && group.getAnnotation(org.junit.Ignore.class) == null) Events.end(id(group), outcome);
        group.getChildren().forEach(child -> failAll(child, outcome));
    }

    @Override
    public void testFinished(Description test) {
        if (isCase(test)) Events.end(id(test), outcome == null ? Events.passed() : outcome);
    }

    private static final class Chosen extends Filter {
        @Override
        public boolean shouldRun(Description test) {
            if (test.isSuite()) return test.getChildren().stream().anyMatch(this::shouldRun);
            return !isCase(test) || Events.isChosen(id(test));
        }

        @Override
        public String describe() {
            return "the chosen cases";
        }
    }
}

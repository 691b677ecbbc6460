package grader;

import java.util.*;
import org.junit.jupiter.api.extension.*;
import org.junit.platform.engine.*;
import org.junit.platform.engine.support.descriptor.*;
import org.junit.platform.launcher.*;

/**
 * JUnit finds this as three services. The filter chooses methods. The cases of a parameterised method or a factory
 * appear only as it runs, so the listener notes whether each is chosen, and the extension passes over the others.
 */
public final class Junit5 implements PostDiscoveryFilter, TestExecutionListener, ExecutionCondition, InvocationInterceptor {
    private static final Set<String> CHOSEN_METHODS = new HashSet<>();
    /** The case that was registered last, and is about to run, is not chosen. */
    private static volatile boolean isPassingOver;
    private TestPlan plan;

    static {
        Events.CHOSEN.forEach(id -> CHOSEN_METHODS.add(id.replaceFirst("(\\[\\d+\\])+$", "")));
    }

    private static String className(TestSource source) {
        return source instanceof MethodSource ? ((MethodSource) source).getClassName()
                : source instanceof ClassSource ? ((ClassSource) source).getClassName() : null;
    }

    private static String id(String className, String reportingName) {
        return Events.id(className, reportingName.replaceFirst("^([^\\[]*)\\(\\)", "$1"));
    }

    /** A dynamic case may name any source, or none, so its factory's counts. */
    private String className(TestIdentifier test) {
        String own = test.getUniqueId().contains("/[dynamic-") ? null : className(test.getSource().orElse(null));
        return own != null ? own : plan.getParent(test).map(this::className).orElse("");
    }

    private String id(TestIdentifier test) {
        return id(className(test), test.getLegacyReportingName());
    }

    /** From the method's DisplayName, which unlike a parameterised case's own has no arguments in it. */
    private String title(TestIdentifier test) {
        TestIdentifier method = test;
        while (method.getUniqueId().matches(".*:#\\d+\\]")) method = plan.getParent(method).get();
        String name = method.getLegacyReportingName(), shown = method.getDisplayName();
        return shown.equals(name) || !name.endsWith(")") ? null : shown + test.getLegacyReportingName().replace(name, "");
    }

    @Override
    public FilterResult apply(TestDescriptor test) {
        String className = className(test.getSource().orElse(null));
        if (className == null || Events.CHOSEN.isEmpty()) return FilterResult.included(null);
        String id = id(className, test.getLegacyReportingName());
        return FilterResult.includedIf(Events.isChosen(id) || !test.isTest() && CHOSEN_METHODS.contains(id));
    }

    @Override
    public void testPlanExecutionStarted(TestPlan plan) {
        this.plan = plan;
    }

    @Override
    public void dynamicTestRegistered(TestIdentifier test) {
        isPassingOver = test.isTest() && !Events.isChosen(id(test));
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        isPassingOver = false;
    }

    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
        return isPassingOver ? ConditionEvaluationResult.disabled("not chosen") : ConditionEvaluationResult.enabled("chosen");
    }

    @Override
    @SuppressWarnings("deprecation")
    public void interceptDynamicTest(Invocation<Void> invocation, ExtensionContext context) throws Throwable {
        if (isPassingOver) invocation.skip();
        else invocation.proceed();
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        if (test.isTest() && !isPassingOver) Events.start(id(test), title(test));
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        Throwable error = result.getThrowable().orElse(null);
        boolean hasFailed = result.getStatus() == TestExecutionResult.Status.FAILED;
        String outcome = error == null ? Events.passed() : hasFailed ? Events.failed(error) : Events.skipped(error.getMessage());
        if (test.isTest() && !isPassingOver) {
            Events.end(id(test), outcome);
        } else if (!test.isTest() && hasFailed) {
            Events.broken(test.getSource().orElse(null) instanceof MethodSource ? id(test) : className(test), outcome);
            plan.getDescendants(test).stream().filter(it -> it.isTest() && Events.isChosen(id(it))).forEach(it -> Events.end(id(it), outcome));
        }
        isPassingOver = false;
    }
}

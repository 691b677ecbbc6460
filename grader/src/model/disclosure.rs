//! What students learn of a test that is not visible. Their code has seen its input, so each number that it can steer
//! takes only a few values.

use super::results::Visibility;

/// The steps of a share whose number of cases only the student's code vouches for.
pub const UNRECORDED_STEPS: u32 = 20;
const MOST_STEPS: u32 = 1000;
const CHECKER_STEPS: f64 = 100.0;
/// In a fault's message, what follows this stays out of the files that students may read.
pub const FOR_STAFF: &str = " For staff: ";

/// The cases that passed and the total, as they count. `recorded` is the reference's total.
pub fn cases(passed: u32, total: u32, recorded: Option<u32>, visibility: Visibility) -> (u32, u32) {
    let total = total.max(recorded.unwrap_or(0));
    let steps = recorded.map_or(UNRECORDED_STEPS, |recorded| recorded.clamp(1, MOST_STEPS));
    if visibility == Visibility::Visible || total <= steps {
        return (passed, total);
    }
    let reached = u64::from(passed) * u64::from(steps) / u64::from(total);
    (reached as u32, steps)
}

/// A checker's share of the points, as it counts: a simple fraction such as 2/3, or whole percents.
pub fn share(share: f64, visibility: Visibility) -> f64 {
    if visibility == Visibility::Visible {
        return share;
    }
    let mut fractions = (1..=UNRECORDED_STEPS)
        .map(f64::from)
        .map(|parts| (share * parts).round() / parts);
    fractions
        .find(|simple| (simple - share).abs() < 1e-12)
        .unwrap_or(((share + 1e-12) * CHECKER_STEPS).floor() / CHECKER_STEPS)
}

/// A measured time, to two digits.
pub fn time(time: f64, visibility: Visibility) -> f64 {
    match visibility {
        Visibility::Visible => time,
        _ => format!("{time:.1e}").parse().unwrap_or_default(),
    }
}

/// A fault's message without the part for staff.
pub fn fault(message: &str) -> &str {
    message
        .split_once(FOR_STAFF)
        .map_or(message, |(open, _)| open)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn hidden_cases_count_in_few_steps_and_never_for_more(
            one in prop_oneof![0..40u32, any::<u32>()], other in 1..40u32, recorded in prop::option::of(1..2000u32),
        ) {
            for (passed, total) in [(one.min(other), one.max(other)), (one.saturating_sub(other), one.max(1))] {
                let whole = total.max(recorded.unwrap_or(0));
                prop_assert_eq!(cases(passed, total, recorded, Visibility::Visible), (passed, whole));
                let (counted, of) = cases(passed, total, recorded, Visibility::Hidden);
                prop_assert!(recorded.map_or(of <= 20, |recorded| of == recorded.min(1000)));
                let lost = f64::from(passed) / f64::from(whole) - f64::from(counted) / f64::from(of);
                prop_assert!(lost >= 0.0 && lost < 1.0 / f64::from(of));
                prop_assert_eq!(counted == of, passed == whole);
            }
        }

        #[test]
        fn a_hidden_share_loses_less_than_a_percent(exact in 0.0..1.0f64) {
            let counted = share(exact, Visibility::Hidden);
            prop_assert!((0.0..0.01).contains(&(exact - counted)));
            prop_assert_eq!(share(counted, Visibility::Hidden), counted);
        }
    }

    #[test]
    fn usual_shares_stay_as_they_are() {
        for usual in [0.0, 0.29, 1.0 / 3.0, 5.0 / 7.0, 1.0] {
            assert_eq!(share(usual, Visibility::Hidden), usual);
        }
        assert_eq!(time(313.37, Visibility::AfterDueDate), 310.0);
    }
}

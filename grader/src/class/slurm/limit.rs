//! A site's limits on how many jobs may be queued or running. Each task of an array counts as a job.

use std::time::Duration;

use nix::unistd::getuid;

use super::cluster::Cluster;
use crate::support::error::{Error, Result};

/// The job that took the last place may have ended just before we looked.
const BRIEFLY: Duration = Duration::from_secs(10);
/// Sites also close an account with a limit of zero, which looks like one that others have filled.
const FOR_OTHERS: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// On all of this user's jobs.
    Own,
    /// On the jobs of a whole account or QOS.
    Shared,
}

impl Limit {
    /// The one that `sbatch` names in its refusal.
    pub fn named_in(refusal: &Error) -> Option<Self> {
        let said = refusal.to_string();
        if said.contains("GrpSubmit") || said.contains("MaxSubmit") && said.contains("PerAccount") {
            Some(Self::Shared)
        } else {
            said.contains("MaxSubmit").then_some(Self::Own)
        }
    }

    /// How long to wait for a place. `None` while the user has jobs, whose end will free one.
    pub fn patience(self, cluster: &Cluster, clusters: Option<&str>) -> Option<Duration> {
        let ask = || -> Result<_> {
            if cluster.has_jobs(Some(getuid()), clusters)? {
                return Ok(None);
            }
            let others_may_fill_it = self == Self::Shared
                && (cluster.hides_jobs()? || cluster.has_jobs(None, clusters)?);
            Ok(Some(if others_may_fill_it {
                FOR_OTHERS
            } else {
                BRIEFLY
            }))
        };
        ask().unwrap_or(Some(FOR_OTHERS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_limit_on_the_number_of_jobs_is_worth_waiting_for() {
        for (reason, limit) in [
            ("AssocMaxSubmitJobLimit", Some(Limit::Own)),
            ("QOSMaxSubmitJobPerUserLimit", Some(Limit::Own)),
            ("MaxSubmitJobsPerAccount", Some(Limit::Shared)),
            ("QOSMaxSubmitJobPerAccountLimit", Some(Limit::Shared)),
            ("AssocGrpSubmitJobsLimit", Some(Limit::Shared)),
            ("QOSGrpSubmitJobsLimit", Some(Limit::Shared)),
            ("QOSMaxWallDurationPerJobLimit", None),
        ] {
            let refusal = Error::Fault(format!(
                "sbatch: error: {reason}\nsbatch: error: Batch job submission failed: Job violates \
                 accounting/QOS policy (job submit limit, user's size and/or time limits)"
            ));
            assert_eq!(Limit::named_in(&refusal), limit, "{reason}");
        }
    }
}

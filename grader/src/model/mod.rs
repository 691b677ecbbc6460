//! Plain data: what is graded, within which limits and rules, and what came of it.

pub mod assignment;
pub mod call;
pub mod dialogue;
pub mod disclosure;
pub mod feedback;
pub mod groups;
pub mod last_line;
pub mod leaderboard;
pub mod options;
pub mod policy;
pub mod results;
pub mod suite;
pub mod test;

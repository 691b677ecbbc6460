//! `grader autograd`: the autograd protocol.

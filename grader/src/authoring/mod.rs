//! Making an assignment: starting, importing and packaging one.

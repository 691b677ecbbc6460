//! Throwaway hosts for end-to-end tests.

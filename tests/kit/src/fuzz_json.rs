//! Seeded damage to JSON values.

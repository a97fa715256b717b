//! Failing each file-system call of a program in turn.

//! Watches one rank from outside and writes its file.

//! Every interleaving, within bounds, of the shipped pool on the desktop backend and its parts.
//! `docs/internals/testing.md` says what these models prove.

#![cfg(test)]

mod backends;
mod backlog;
mod blocked;
mod expiry;
mod handles;
mod harness;
mod lanes;
mod layers;
mod preallocated;
mod scope;
mod shutdown;
mod steal;
mod submit;
mod tasks;
mod timers;
mod work;

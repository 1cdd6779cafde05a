//! The vocabulary and the pure rules, through their public API.

#![cfg(test)]

mod common;
mod home_schemes;
mod index;
mod json;
mod rbac;
mod resolution;
mod strategies;
mod vocabulary;

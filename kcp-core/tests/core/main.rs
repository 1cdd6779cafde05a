//! The vocabulary and the pure rules, through their public API.

#![cfg(test)]

mod home_schemes;
mod index_model;
mod index_resources;
mod json;
mod rbac;
mod resolution;
mod strategies;
mod vocabulary;

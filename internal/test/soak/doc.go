// Package soak runs two real servers under mixed load while it kills them, crashes
// PostgreSQL, cuts connections and fills the disk. Run it with make soak.
package soak

// Package writer is the one way into the ledger: its lock, commits, tree, signatures and settings. It knows no feature.
//
//  1. A caller parses, evaluates and hashes, holding no lock.
//  2. It hands over an [Op], which shares a commit with whatever else is waiting and can run no SQL,
//     or, for a rare write that needs SQL, calls [Writer.Change] and gets a commit to itself.
//  3. One round trip locks the ledger's head, and reads the clock and the rows of each [Table] that the ops named.
//     The writer verifies the head, and applies each op in memory.
//  4. A second one writes the entries, the signed head and each [Buffer], and commits.
//  5. Only then is any caller answered.
//
// Everything derived from the ledger follows it by index: see [Writer.Follow].
package writer

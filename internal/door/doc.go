// Package door holds the ways into the hub, a package each, and the test that
// they all govern a task alike. A door translates, and does nothing else.
package door

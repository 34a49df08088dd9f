// Package layout has no code. Its tests hold the rules about which package may
// import which.
package layout

package node

import "golang.org/x/sys/windows"

// Sockets on Windows have error numbers of their own, so syscall.EADDRINUSE never matches.
const errAddressInUse = windows.WSAEADDRINUSE

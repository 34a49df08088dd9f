// Package manual tests the documentation: it runs the getting-started page as a reader
// would, and follows every link between the Markdown files.
package manual

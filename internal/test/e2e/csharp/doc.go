// Package csharp tests the C# client in sdk/csharp. The tests that run it need .NET
// and Mono, and so the build tag csharp, which "make test-csharp" sets.
package csharp

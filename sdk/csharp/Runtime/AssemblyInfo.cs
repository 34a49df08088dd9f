using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Shardwarden.Tests")]

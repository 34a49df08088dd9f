using System;
using System.Collections.Generic;

namespace Shardwarden.Tests
{
    internal static class Assert
    {
        public static void True(bool condition, string what)
        {
            if (!condition) throw new InvalidOperationException("expected: " + what);
        }

        public static void Equal<T>(T wanted, T got, string what = "") =>
            True(EqualityComparer<T>.Default.Equals(wanted, got), $"{what} <{wanted}>, but got <{got}>");

        /// <summary>Compares the items, joined by spaces.</summary>
        public static void Items<T>(string wanted, IEnumerable<T> got) => Equal(wanted, string.Join(" ", got));

        public static void Contains(string wanted, string? got) => True(got?.Contains(wanted) == true, $"<{wanted}> in <{got}>");

        public static T Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                return error;
            }
            throw new InvalidOperationException("expected: " + typeof(T).Name);
        }
    }
}

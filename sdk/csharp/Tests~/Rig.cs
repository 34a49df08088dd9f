using System;
using System.Net.Http;

namespace Shardwarden.Tests
{
    /// <summary>The cluster, as the Go test that runs this program offers it.</summary>
    internal static class Rig
    {
        private static readonly HttpClient Http = new HttpClient(new HttpClientHandler { UseProxy = false });

        public static string[] Nodes => Fact("nodes").Split(' ');

        public static string Fact(string name) => Ask("fact " + name);

        /// <summary>How often the text was in the bodies that have reached the front on that route.</summary>
        public static int Seen(string route, string text) => int.Parse(Ask($"front-count {route} {text}"));

        public static string Ask(string request)
        {
            Console.WriteLine("rig " + request);
            return Console.ReadLine() ?? throw new InvalidOperationException("no rig answers; run make test-csharp");
        }

        /// <summary>Asks a node as an admin, without the client. The body has ' for ".</summary>
        public static Json Post(string route, string body, string? node = null)
        {
            var text = Send(HttpMethod.Post, $"http://{node ?? Nodes[2]}/v1/{route}", new StringContent(body.Replace('\'', '"')));
            var reply = JsonReader.Parse(text);
            Assert.True(reply["ok"].Bool, $"a success from {route}, not {text}");
            return reply;
        }

        public static string Metrics(string node) => Send(HttpMethod.Get, $"http://{node}/metrics", null);

        private static string Send(HttpMethod method, string url, HttpContent? body)
        {
            using var request = new HttpRequestMessage(method, url) { Content = body };
            request.Headers.Add("Authorization", "Bearer " + Fact("admin-token"));
            request.Headers.ConnectionClose = true; // nodes are killed between tests
            return Http.SendAsync(request).Result.Content.ReadAsStringAsync().Result;
        }
    }
}

using System;
using System.Net.Http;

namespace Shardwarden.Tests
{
    /// <summary>
    /// The cluster that the Go test provides. Requests to it go over standard output, and its answers come on standard input.
    /// </summary>
    internal static class Rig
    {
        private static readonly HttpClient Http = new HttpClient(new HttpClientHandler { UseProxy = false });

        public static string[] Nodes => Get("nodes").Split(' ');

        public static string Get(string name) => Ask("get " + name);

        public static void ClearFaults() => Ask("clear-faults");

        /// <summary>How often the text has occurred in the request bodies that the route proxy received on that route.</summary>
        public static int CountRequests(string route, string text) => int.Parse(Ask($"route-count {route} {text}"));

        public static string Ask(string request)
        {
            Console.WriteLine("rig " + request);
            return Console.ReadLine() ?? throw new InvalidOperationException("no rig answers; run make test-csharp");
        }

        /// <summary>Sends a request to a node as an admin, without the client. Single quotes in the body stand for double quotes.</summary>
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
            request.Headers.Add("Authorization", "Bearer " + Get("admin-token"));
            request.Headers.ConnectionClose = true; // nodes are killed between tests
            return Http.SendAsync(request).Result.Content.ReadAsStringAsync().Result;
        }
    }
}

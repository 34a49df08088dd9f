using System;
using System.Net;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Security.Authentication;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Makes one request to one node.</summary>
    internal sealed class Transport : IDisposable
    {
        private const int MaxReplyBytes = 256 << 20; // takes the largest registry
        
        // Above all that several clients can have under way together, so that no request queues behind another.
        private const int ConnectionsToANode = 1024;

        private readonly HttpClient http;

        public Transport(ShardConfig config)
        {
            // A proxy meant for the web would only be in the way, and a redirect could take the token elsewhere.
            var handler = new HttpClientHandler { UseProxy = false, AllowAutoRedirect = false, UseCookies = false };
            if (config.Authority is { } authority)
            {
                handler.ServerCertificateCustomValidationCallback = (request, certificate, sent, _) =>
                    certificate != null && Trust.IsFor(certificate, request.RequestUri) && Trust.IsIssuedBy(certificate, authority, sent);
            }
            if (config.ClientCertificate != null) handler.ClientCertificates.Add(config.ClientCertificate);
            http = new HttpClient(handler) { Timeout = Timeout.InfiniteTimeSpan, MaxResponseContentBufferSize = MaxReplyBytes };
            http.DefaultRequestHeaders.ExpectContinue = false;
            if (!string.IsNullOrEmpty(config.Token)) http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Bearer", config.Token);
        }

        /// <summary>Some of Unity's runtimes allow two connections to a host, and the long poll takes one.</summary>
        public static void Prepare(Uri node)
        {
            var point = ServicePointManager.FindServicePoint(node, null);
            point.ConnectionLimit = Math.Max(point.ConnectionLimit, ConnectionsToANode);
            point.UseNagleAlgorithm = false;
        }

        public static bool IsTlsFailure(Exception? error) =>
            error != null && (error is AuthenticationException or NotSupportedException || IsTlsFailure(error.InnerException)); // Mono, of a key's type

        /// <exception cref="ShardwardenException">For every failure.</exception>
        public async Task<Json> Post(Uri node, string route, byte[] body, CancellationToken cancel)
        {
            try
            {
                using var content = new ByteArrayContent(body);
                using var response = await http.PostAsync(new Uri(node, route), content, cancel);
                return Read(node, response.StatusCode, await response.Content.ReadAsByteArrayAsync());
            }
            catch (Exception error) when (error is not ShardwardenException) // each runtime has exceptions of its own
            {
                var cause = cancel.IsCancellationRequested ? "it timed out" : error.GetBaseException().Message;
                throw ShardwardenException.Unavailable($"no node answers at {node.Authority}: {cause}", error);
            }
        }

        public void Dispose() => http.Dispose();

        private static Json Read(Uri node, HttpStatusCode status, byte[] body)
        {
            var text = Encoding.UTF8.GetString(body);
            var reply = text.StartsWith('{') ? JsonReader.Parse(text) : Json.Null;
            if (reply["ok"].Bool) return reply;
            if (reply["error"]["code"].Text.Length > 0) throw ShardwardenException.FromJson(reply["error"]);
            throw ShardwardenException.Unavailable($"{node.Authority} answers {status} and {Texts.Quote(text)}, which is not how a node would");
        }
    }
}

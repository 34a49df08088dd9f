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
        private const int MaxReplyBytes = 256 << 20; // enough for the largest registry

        // More than several clients together have in flight, so that no request waits for a connection.
        private const int MaxConnectionsPerNode = 1024;

        private readonly HttpClient http;

        public Transport(ShardConfig config)
        {
            // The system's web proxy is not meant for this traffic, and a redirect could send the token elsewhere.
            var handler = new HttpClientHandler { UseProxy = false, AllowAutoRedirect = false, UseCookies = false };
            if (config.Authority is { } authority)
            {
                handler.ServerCertificateCustomValidationCallback = (request, certificate, sent, _) =>
                    certificate != null && Certificates.MatchesHost(certificate, request.RequestUri) && Certificates.IsIssuedBy(certificate, authority, sent);
            }
            if (config.ClientCertificate != null) handler.ClientCertificates.Add(config.ClientCertificate);
            http = new HttpClient(handler) { Timeout = Timeout.InfiniteTimeSpan, MaxResponseContentBufferSize = MaxReplyBytes };
            http.DefaultRequestHeaders.ExpectContinue = false;
            if (!string.IsNullOrEmpty(config.Token)) http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Bearer", config.Token);
        }

        /// <summary>
        /// Raises the connection limit. Some of Unity's runtimes allow only two connections to a host, and the long poll takes
        /// one.
        /// </summary>
        public static void Prepare(Uri node)
        {
            var point = ServicePointManager.FindServicePoint(node, null);
            point.ConnectionLimit = Math.Max(point.ConnectionLimit, MaxConnectionsPerNode);
            point.UseNagleAlgorithm = false;
        }

        // Mono throws NotSupportedException for a type of key that it cannot handle.
        public static bool IsTlsFailure(Exception? error) =>
            error != null && (error is AuthenticationException or NotSupportedException || IsTlsFailure(error.InnerException));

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

using System;
using System.Threading.Tasks;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>
        /// Calls send unless a shard has already sent the module's one-time data to this player, or the stay has ended. The
        /// result says whether send was called. If send throws, the mark is removed again.
        /// </summary>
        public void SendOnce(Stay stay, string module, Action send, Action<Result<bool>>? done = null)
        {
            if (send == null) throw new ArgumentNullException(nameof(send));
            var claim = new Claim(stay, module, cluster.NewId());
            callbacks.StartRequest<Claim>(result =>
            {
                var error = result.Error ?? (claim.Won ? TrySend(send) : null);
                // An unanswered claim may have set the mark, so it is released too.
                if (error?.Code is ErrorCodes.CallbackThrew or ErrorCodes.Unavailable) Release(claim);
                if (done != null) done(new Result<bool>(claim.Won, error));
                else if (error != null) callbacks.Report(error);
            }, () => SendClaim(claim));
        }

        /// <summary>In one atomic step, asks whether a module's one-time data is still to be sent, and marks it as sent.</summary>
        public void Claim(Stay stay, string module, Action<Result<Claim>> done) =>
            callbacks.StartRequest(done, () => SendClaim(new Claim(stay, module, cluster.NewId())));

        /// <summary>Removes the mark that a claim set, after the send has failed. The result is false if the stay has ended.</summary>
        public void Release(Claim claim, Action<Result<bool>>? done = null) =>
            callbacks.StartRequest(done, () => Mark("/v1/marks/release", claim, reply => !reply["stale"].Bool));

        /// <summary>
        /// Removes a mark however it was set, for example after a failed send of a module from
        /// <see cref="ConnectOptions.Claim"/>.
        /// </summary>
        public void Unmark(Stay stay, string module, Action<Result<bool>>? done = null) => Release(new Claim(stay, module, null), done);

        /// <summary>
        /// Asks whether a module's one-time data is still to be sent. Two callers may both get true. Use <see cref="Claim"/> if
        /// only one may send.
        /// </summary>
        public void ShouldSend(Stay stay, string module, Action<Result<bool>> done) => callbacks.StartRequest(done, () =>
            session.Send(stay, "/v1/marks/should-send", session.Body(stay).Add("module", module), reply => reply["send"].Bool));

        /// <summary>Records that a module's one-time data was sent. The result is false if the stay has ended.</summary>
        public void MarkSent(Stay stay, string module, Action<Result<bool>>? done = null) =>
            callbacks.StartRequest(done, () => Mark("/v1/marks/mark-sent", new Claim(stay, module, null), reply => !reply["stale"].Bool));

        private static ShardwardenException? TrySend(Action send)
        {
            try
            {
                send();
                return null;
            }
            catch (Exception error)
            {
                return new ShardwardenException(ErrorCodes.CallbackThrew, "the send threw: " + error.Message, error);
            }
        }

        private Task<Claim> SendClaim(Claim claim) => Mark("/v1/marks/claim", claim, reply =>
        {
            claim.Won = reply["send"].Bool;
            claim.Stale = reply["stale"].Bool;
            return claim;
        });

        private Task<T> Mark<T>(string route, Claim claim, Func<Json, T> read) => session.Send(claim.Stay, route,
            session.Body(claim.Stay).Add("module", claim.Module).Add("claim_id", claim.Id).Add("request_id", cluster.NewId()), read);
    }
}

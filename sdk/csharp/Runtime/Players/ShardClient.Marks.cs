using System;
using System.Threading.Tasks;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>
        /// Calls send unless the module's one-time data has gone to this player already, from any
        /// shard, or the stay is over. Answers whether it did. If send throws, the mark is taken back.
        /// </summary>
        public void SendOnce(Stay stay, string module, Action send, Action<Result<bool>>? done = null)
        {
            if (send == null) throw new ArgumentNullException(nameof(send));
            var claim = new Claim(stay, module, cluster.NewId());
            mailbox.Answer<Claim>(result =>
            {
                var error = result.Error ?? (claim.Won ? Attempt(send) : null);
                // A claim that went unanswered may have been won as well.
                if (error?.Code is ErrorCodes.CallbackThrew or ErrorCodes.Unavailable) Release(claim);
                if (done != null) done(new Result<bool>(claim.Won, error));
                else if (error != null) mailbox.Report(error);
            }, () => AskFor(claim));
        }

        /// <summary>Asks whether to send a module's one-time data and marks it sent, in one step.</summary>
        public void Claim(Stay stay, string module, Action<Result<Claim>> done) =>
            mailbox.Answer(done, () => AskFor(new Claim(stay, module, cluster.NewId())));

        /// <summary>Takes back the mark that a claim won, after a failed send. Answers false if the stay is over.</summary>
        public void Release(Claim claim, Action<Result<bool>>? done = null) =>
            mailbox.Answer(done, () => Mark("/v1/marks/release", claim, reply => !reply["stale"].Bool));

        /// <summary>Takes back a mark however it was set, as after a failed send of a module that a connect claimed.</summary>
        public void Unmark(Stay stay, string module, Action<Result<bool>>? done = null) => Release(new Claim(stay, module, null), done);

        /// <summary>Answers whether a module's one-time data has yet to be sent. Two callers may both hear true; a claim has one winner.</summary>
        public void ShouldSend(Stay stay, string module, Action<Result<bool>> done) => mailbox.Answer(done, () =>
            session.Ask(stay, "/v1/marks/should-send", session.Body(stay).Add("module", module), reply => reply["send"].Bool));

        /// <summary>Records that a module's one-time data was sent. Answers false if the stay is over.</summary>
        public void MarkSent(Stay stay, string module, Action<Result<bool>>? done = null) =>
            mailbox.Answer(done, () => Mark("/v1/marks/mark-sent", new Claim(stay, module, null), reply => !reply["stale"].Bool));

        private static ShardwardenException? Attempt(Action send)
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

        private Task<Claim> AskFor(Claim claim) => Mark("/v1/marks/claim", claim, reply =>
        {
            (claim.Won, claim.Stale) = (reply["send"].Bool, reply["stale"].Bool);
            return claim;
        });

        private Task<T> Mark<T>(string route, Claim claim, Func<Json, T> read) => session.Ask(claim.Stay, route,
            session.Body(claim.Stay).Add("module", claim.Module).Add("claim_id", claim.Id).Add("request_id", cluster.NewId()), read);
    }
}

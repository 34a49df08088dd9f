using System;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    // Each request is written when it leaves, so every try gives the time left anew.
    internal sealed partial class LocalStays
    {
        // It lets the disconnects arrive that an outage held up.
        private static readonly TimeSpan PauseAfterYielding = TimeSpan.FromSeconds(1);

        /// <summary>Takes the next step of each of the player's stays. It is called, under the lock, after every change.</summary>
        private void Advance(LocalStay changed)
        {
            if (!staysOf.TryGetValue(changed.Identity, out var stays)) return;
            foreach (var stay in stays.ToArray())
            {
                if (stay.Departure == null) AdvanceLive(stay);
                else if (!IsForgotten(stay)) AdvanceEnded(stay, stay.Departure);
            }
        }

        private void AdvanceLive(LocalStay stay)
        {
            if (!stay.IsConnected || stay.ResumeId != null)
            {
                Connect(stay);
            }
            else if (stay.MustWrite && !stay.IsWriting)
            {
                stay.IsWriting = true;
                batcher.Add(() => WriteOpened(stay));
            }
        }

        private void AdvanceEnded(LocalStay stay, Departure departure)
        {
            if (departure.IsUnderWay || (stay.IsConnecting && !departure.IsRecalled)) return;
            if (OwesFirstConnect(stay))
            {
                Connect(stay);
                return;
            }
            stay.Arrived.TrySetResult(new Arrival(stay.Id, Outcomes.Stale));
            if (!stay.WasSent && !departure.IsRecalled)
            {
                Forget(stay, Outcomes.Stale); // the cluster has never heard of it
            }
            else if (departure.MaySend || departure.IsRecalled)
            {
                departure.IsUnderWay = true;
                disconnects.Add(() => WriteDisconnect(stay, departure));
            }
        }

        /// <summary>
        /// A stay that ends at once still connects, so that its marks and its logout count. It gets one
        /// prompt try: a later one could displace the player's stay on their next shard.
        /// </summary>
        private bool OwesFirstConnect(LocalStay stay) =>
            !stay.WasSent && !stay.ArriveBy.Passed && stay.Departure is { IsReplaced: false, IsRecalled: false };

        private void Connect(LocalStay stay)
        {
            if (stay.IsConnecting || !stay.MayConnect) return;
            if (!stay.IsConnected && Before(stay).Any(HoldsUpNextConnect)) return;
            stay.IsConnecting = true;
            if (stay.AwaitsHandover) batcher.AddWaitingConnect(() => WriteConnect(stay));
            else batcher.Add(() => WriteConnect(stay));
            stay.AwaitsHandover = false;
        }

        /// <summary>A batch has no order, so a connect waits until nothing earlier can overtake it.</summary>
        private bool HoldsUpNextConnect(LocalStay earlier) => earlier.IsConnecting || earlier.Departure is { IsReplaced: false };

        private BatchItem? WriteConnect(LocalStay stay)
        {
            lock (gate)
            {
                if (stay.Departure != null && !OwesFirstConnect(stay))
                {
                    EndConnect(stay);
                    return null;
                }
                stay.WasSent = true;
                var id = stay.Id;
                var lastLift = stay.LastLift;
                var requestId = stay.IsConnected ? stay.ResumeId : stay.ConnectId;
                var body = session.Body(id).Add("mission", session.Mission).Add("local", true).Add("aliases", stay.Aliases).Add("request_id", requestId);
                // By the time that a late connect arrives, the player may have a newer stay. A resume yields to that.
                var isResume = stay.IsConnected || (stay.Departure == null && stay.ArriveBy.Passed);
                if (isResume) AddIntervals(body, stay).Add("resume", true).Add("age_ms", Deadline.MsSince(stay.JoinedAt));
                if (!stay.IsConnected) body.Add("fresh_client", stay.FreshClient).Add("claim", stay.Claim);
                return new BatchItem(BatchItem.Connects, body, gate, (reply, error) =>
                {
                    if (error == null && stay.Id == id) HearConnect(stay, reply, requestId, isResume, liftedMeanwhile: stay.LastLift != lastLift);
                    // The stay goes on trying, but must not keep the shard in its resume for good.
                    if (error is { IsTemporary: false }) stay.Resumed?.TrySetResult(true);
                    EndConnect(stay);
                });
            }
        }

        private void EndConnect(LocalStay stay)
        {
            stay.IsConnecting = false;
            Advance(stay);
        }

        private void HearConnect(LocalStay stay, Json reply, string? requestId, bool wasResume, bool liftedMeanwhile)
        {
            if (IsForgotten(stay)) return;
            foreach (var earlier in Before(stay))
            {
                if (earlier.Departure is { IsReplaced: true } departure) departure.MaySend = true;
            }
            var arrival = new Arrival(stay.Id, reply);
            if (arrival.Outcome == Outcomes.Stale && wasResume && stay is { IsConnected: false, HasYielded: false, Departure: null })
            {
                _ = AskOnceMore(stay);
                return;
            }
            if (stay.Departure != null || arrival.Outcome == Outcomes.Stale)
            {
                stay.Arrived.TrySetResult(arrival);
                if (stay.Departure == null) Recall(stay);
                return;
            }
            stay.AwaitsHandover = arrival.Handover == Handovers.Pending;
            // After a lift, the reply may still list what was lifted. Either way the stay asks again.
            if (stay.AwaitsHandover || liftedMeanwhile) return;
            // A resume of a stay that the store has kept only repeats how its hand-over went.
            var isNews = !stay.IsConnected || arrival.Outcome != Outcomes.Unchanged;
            stay.IsConnected = true;
            if (stay.ResumeId == requestId) stay.ResumeId = null;
            stay.Decider!.Arrive(OpenInterval.ReadAll(reply["intervals"], Shard), degraded: stay.ResumeId != null);
            stay.MustWrite = true; // what it inherited, or opened while it was degraded
            stay.Arrived.TrySetResult(arrival);
            if (stay.ResumeId == null) stay.Resumed?.TrySetResult(true);
            if (arrival.Handover == Handovers.Missed && isNews) HandoverMissed?.Invoke(stay.Player!);
        }

        /// <summary>An older stay's connect may have reached the store late, and seem newer until its disconnect follows.</summary>
        private async Task AskOnceMore(LocalStay stay)
        {
            stay.HasYielded = true;
            stay.ConnectId = cluster.NewId();
            stay.MayConnect = false;
            await Task.Delay(PauseAfterYielding, cluster.Life);
            lock (gate)
            {
                stay.MayConnect = true;
                Advance(stay);
            }
        }

        private BatchItem? WriteOpened(LocalStay stay)
        {
            lock (gate)
            {
                stay.MustWrite = false;
                var intervals = stay.Decider!.BeginWrite();
                if (intervals.Count == 0 || stay.Departure != null)
                {
                    stay.IsWriting = false;
                    return null;
                }
                var body = new JsonObject().Add("identity", stay.Identity).Add("connection", stay.Id.Connection).Add("last_lift", stay.LastLift)
                    .RawList("intervals", OpenInterval.WriteAll(intervals, Shard));
                return new BatchItem(BatchItem.Opened, body, gate, (_, error) =>
                {
                    if (error == null) stay.Decider.EndWrite();
                    else stay.MustWrite = true;
                    stay.IsWriting = false;
                    Advance(stay);
                });
            }
        }

        private BatchItem WriteDisconnect(LocalStay stay, Departure departure)
        {
            lock (gate)
            {
                var body = session.Body(stay.Id).Add("transfer", departure.Transfer).Add("request_id", departure.RequestId);
                return new BatchItem(BatchItem.Disconnects, AddIntervals(body, stay), gate, (reply, error) =>
                {
                    departure.IsUnderWay = false;
                    if (error == null) Forget(stay, reply["outcome"].Text);
                    else if (departure.GiveUpAt.Passed) GiveUp(stay, error);
                    else Advance(stay);
                });
            }
        }

        private JsonObject AddIntervals(JsonObject body, LocalStay stay)
        {
            if (stay.Decider == null) return body;
            var intervals = OpenInterval.WriteAll(stay.Decider.ListOpen(), Shard);
            return body.RawList("intervals", intervals).Add("last_lift", stay.LastLift);
        }

        private void GiveUp(LocalStay stay, ShardwardenException error)
        {
            Mailbox.Report($"the disconnect of {Texts.Quote(stay.Identity)}", error);
            stay.Departure!.Answered.SetException(error);
            Forget(stay, Outcomes.Stale);
        }

        private bool IsForgotten(LocalStay stay) => stay.Departure?.Answered.Task.IsCompleted == true;

        private void Forget(LocalStay stay, string outcome)
        {
            var departure = stay.Departure!;
            // If this stay's connect never took effect, the one that it replaced is still current, and leaves in its place.
            foreach (var earlier in Before(stay))
            {
                if (departure.IsReplaced || stay.Decider == null || earlier.Departure is not { IsReplaced: true, MaySend: false } replaced) continue;
                replaced.IsReplaced = false;
                replaced.MaySend = true;
                replaced.Transfer = departure.Transfer;
            }
            var stays = staysOf[stay.Identity];
            stays.Remove(stay);
            if (stays.Count == 0) staysOf.Remove(stay.Identity);
            count--;
            departure.Answered.TrySetResult(outcome);
            Advance(stay);
        }
    }
}

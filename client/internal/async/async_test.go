package async_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/client/internal/async"
)

func TestSignalKeepsOneNotification(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		signal := async.NewSignal()
		signal.Notify()
		signal.Notify()
		asked := 0
		done := signal.WaitUntil(ctx, func() bool {
			asked++
			return false
		})
		if done || asked != 2 {
			t.Errorf("done is %v after asking %d times, want once at first and once for the notifications", done, asked)
		}
	})
}

func TestPollEndsWithItsConditionOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		async.Poll(ctx, time.Second, func() bool { return time.Since(start) >= 3*time.Second })
		first := time.Since(start)
		async.Poll(ctx, time.Hour, func() bool { return false })
		if second := time.Since(start); first != 3*time.Second || second != time.Minute {
			t.Errorf("ended after %v and %v", first, second)
		}
	})
}

func TestQueueIsFirstInFirstOut(t *testing.T) {
	var queue async.Queue[int]
	queue.Push(1, 2)
	queue.Push(3)
	for want := 1; want <= 3; want++ {
		got, ok := queue.Pop()
		if got != want || !ok || queue.Len() != 3-want {
			t.Fatalf("got %d, %v with %d left, want %d", got, ok, queue.Len(), want)
		}
	}
	if got, ok := queue.Pop(); ok {
		t.Errorf("an empty queue gave %d", got)
	}
}

func TestGroupWaitsForTasksAndRunsLateOnesInline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group := async.NewGroup(t.Context())
		var finished, lateSawTheEnd bool
		group.Go(func(ctx context.Context) {
			<-ctx.Done()
			time.Sleep(time.Second)
			finished = true
		})
		group.Stop()
		group.Go(func(ctx context.Context) { lateSawTheEnd = ctx.Err() != nil })
		if !finished || !lateSawTheEnd {
			t.Errorf("finished: %v; the late task saw the end: %v", finished, lateSawTheEnd)
		}
	})
}

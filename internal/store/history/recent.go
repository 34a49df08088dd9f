package history

import (
	"container/list"
	"time"
)

// recent is a bounded map whose entries end in the order in which they were put.
// The zero value is empty.
type recent[V any] struct {
	byName map[string]*list.Element
	order  list.List // of recentEntry, oldest first
}

type recentEntry[V any] struct {
	name  string
	value V
	ends  time.Duration
}

func (*recent[V]) entry(element *list.Element) recentEntry[V] {
	entry, _ := element.Value.(recentEntry[V])
	return entry
}

func (r *recent[V]) get(name string, now time.Duration) (value V, ok bool) {
	if element := r.byName[name]; element != nil && now < r.entry(element).ends {
		return r.entry(element).value, true
	}
	return value, false
}

func (r *recent[V]) put(name string, value V, ends time.Duration, limit int) {
	if r.byName == nil {
		r.byName = map[string]*list.Element{}
	}
	if old := r.byName[name]; old != nil {
		r.order.Remove(old)
	}
	if r.byName[name] = r.order.PushBack(recentEntry[V]{name, value, ends}); r.order.Len() > limit {
		r.dropOldest()
	}
}

func (r *recent[V]) purge(now time.Duration) {
	for r.order.Len() > 0 && now >= r.entry(r.order.Front()).ends {
		r.dropOldest()
	}
}

func (r *recent[V]) dropOldest() {
	delete(r.byName, r.entry(r.order.Front()).name)
	r.order.Remove(r.order.Front())
}

// Package story tests the main job from outside: three serve processes and a
// real Redis, through HTTP and NATS.
package story

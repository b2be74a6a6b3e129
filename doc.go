// Package baton is a coordination hub for A2A agents. It picks the right agent
// for a task with no LLM call, checks the choice, delivers the task, and can
// explain every decision afterwards.
//
// [Open] a [Hub], [Hub.Add] agents, and [Hub.Run] tasks. With an empty [Config]
// the hub runs in memory. [Hub.Handler] serves it to other programs.
package baton

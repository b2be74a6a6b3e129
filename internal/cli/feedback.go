package cli

import (
	"github.com/spf13/cobra"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/learn"
	"github.com/baton/baton/internal/store"
)

func (a *app) feedbackCommand() *cobra.Command {
	var f learn.Feedback
	cmd := &cobra.Command{
		Use:     "feedback ID",
		Short:   "Say where a past task should have gone",
		Long:    "Say where a past task should have gone. Routing changes only when an admin has\nrun \"baton optimize --apply\". Later feedback on a task replaces earlier.",
		Example: "  baton feedback 1manq8vex7gtk45e879t --agent billing --skill refund\n  baton feedback 1manq8vex7gtk45e879t --none",
		Args:    takes("the task's ID"), ValidArgsFunction: completeTasks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f == (learn.Feedback{}) {
				return usagef("say where it belonged: --agent NAME, --none or --right")
			}
			return fetch(cmd.Context(), a, endpoint("POST /tasks/%s/feedback", args[0]), f, func(given store.Feedback) {
				switch {
				case f.Withdraw:
					a.say("withdrew the feedback on task %s", given.Task)
				case given.Agent == "":
					a.say("noted: nothing should have taken task %s", given.Task)
				default:
					a.say("noted: task %s belonged with %s", given.Task, handoff.Step{Agent: given.Agent, Skill: given.Skill})
				}
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Agent, "agent", "", "the `NAME` of the agent that should have had it")
	flags.StringVar(&f.Skill, "skill", "", "with --agent, the skill's `ID` (default: any of its skills)")
	flags.BoolVar(&f.None, "none", false, "nothing should have taken it")
	flags.BoolVar(&f.Right, "right", false, "the hub's decision was right")
	flags.BoolVar(&f.Withdraw, "withdraw", false, "take back earlier feedback")
	cmd.MarkFlagsMutuallyExclusive("agent", "none", "right", "withdraw")
	_ = cmd.RegisterFlagCompletionFunc("agent", completeAgents) // fails only for an unknown flag
	return cmd
}

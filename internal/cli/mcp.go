package cli

import (
	"github.com/spf13/cobra"

	"github.com/baton/baton/internal/door/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Offer the hub's agents to an MCP client, over stdio",
		Long: `Offer the tools search, delegate, task_status and explain to the MCP client that
starts this command. Each call goes to the hub, with the key in BATON_TOKEN.
A client that speaks HTTP can use the hub's /mcp instead.`,
		Example: `  {"mcpServers": {"baton": {"command": "baton", "args": ["mcp"]}}}`,
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mcp.Bridge(cmd.Context(), a.in, a.out, hubAddress)
		},
	}
}

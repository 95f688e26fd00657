package app

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
)

const rollbackInterval = 250 * time.Millisecond

func (a *App) applyFlags(ctx context.Context, config Config) error {
	if err := a.Store.Approvals.AdoptEarlier(ctx); err != nil {
		return fmt.Errorf("upgrade the requests: %w", err)
	}
	if err := a.Store.Access.SetIssuer(ctx, config.OIDC.Issuer); err != nil {
		return fmt.Errorf("apply --oidc-issuer: %w", err)
	}
	if err := a.Store.Access.SetFlagGrants(ctx, config.Grants); err != nil {
		return fmt.Errorf("apply --grant: %w", err)
	}
	if err := a.Store.Witnesses.SetFlagWitnesses(ctx, config.Witnesses); err != nil {
		return fmt.Errorf("apply --witness: %w", err)
	}
	if config.Destinations != nil {
		if err := a.Store.Delivery.SetFileDestinations(ctx, config.Destinations); err != nil {
			return fmt.Errorf("apply --destinations: %w", err)
		}
	}
	if config.Policy != nil {
		if err := a.Store.Policies.PublishPolicyFile(ctx, config.Policy); err != nil {
			return fmt.Errorf("apply --policy: %w", err)
		}
	}
	return a.Store.Policies.NoteUpgrade(ctx)
}

// keepFlags applies them again after each acknowledged rollback, which may have
// brought back the grants, destinations or policy of earlier flags.
func (a *App) keepFlags(ctx context.Context, config Config) {
	for wait := rollbackInterval; sleep.For(ctx, wait); {
		generation := a.Store.Writer.Generation()
		if wait = rollbackInterval; generation == a.flagsGeneration {
			continue
		}
		if err := a.applyFlags(ctx, config); err == nil {
			a.flagsGeneration = generation
		} else if ctx.Err() == nil {
			slog.Error("the flags have yet to be applied after the rollback", "error", err)
			wait = 20 * rollbackInterval
		}
	}
}

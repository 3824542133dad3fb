// One small team, to be run through each kind of client.

import assert from 'node:assert/strict'
import { startOffline, tool } from '../../examples/offline/index.js'
import { observe } from '../support/observer.js'

const defaults = { usage: { inputTokens: 1000, outputTokens: 100, cacheReadTokens: 0 } }

/** `newClient` is given the offline client options, and returns a client and how to end it by force. */
export async function start(t, newClient, options) {
  const offline = await startOffline({
    files: {
      'notes.md': 'Ship on Monday.\n',
      '.squad/agents/ripley/charter.md': '# Ripley — Lead\n\n## Identity\n\n- **Name:** Ripley\n',
      '.squad/agents/scribe/charter.md': '# Scribe\n\n## Identity\n\n- **Name:** Scribe\n',
    },
    scripts(workspace) {
      const read = { tools: [tool('view', { path: workspace.path('notes.md') })] }
      const steps = ({ messages }) => (messages.at(-1).role === 'tool' ? { say: 'Monday.' } : read)
      return {
        reader: { prompt: 'Read the notes', defaults, steps },
        runaway: { prompt: 'Run away', defaults, steps: [{ ...read, forever: true }] },
        stall: { prompt: 'Stall', steps: [{ waitMs: 600_000 }] },
      }
    },
  })
  const { client, kill } = newClient(offline.clientOptions)
  t.after(async () => {
    await kill()
    await offline.close()
  })
  return { ...observe(t, options), offline, client }
}

export function assertBill({ totals }, offline) {
  const { apiCalls, inputTokens, outputTokens } = offline.model.bill()
  assert.ok(apiCalls > 0)
  assert.deepEqual(
    [totals.apiCalls, totals.inputTokens, totals.outputTokens],
    [apiCalls, inputTokens, outputTokens],
  )
}

export const statuses = ({ agents }) => Object.fromEntries(agents.map((row) => [row.agentName, row.status]))
export const verdicts = ({ sessions }) => sessions.map(({ validation }) => validation.status)

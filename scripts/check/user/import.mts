// Compiled where neither the Copilot SDK, Node's types nor the DOM's are to be had.

import { createObserver, emissions, summarize, type Summary } from 'squad-observe'

declare const client: { createSession(config: { model: string }): Promise<{ sessionId: string }> }

const observer = createObserver({ display: true, capture: 'metadata' })
observer.on('diagnostic', ({ message }) => message.length)
const session = await observer.wrap(client).createSession({ agentName: 'Ripley', model: 'gpt-4.1' })
observer.record('Ripley', session.sessionId, { type: 'session.idle' })
observer.publish({ type: 'git', event: 'git_commit', metadata: { insertions: 3, branch: 'main' } })
for await (const emission of emissions('batch.jsonl', { follow: true })) {
  if (emission.type === 'progress') emission.progress.completed.toFixed()
}

export const summary: Summary = await observer.close()
export const cost: number | null = (await summarize('batch.jsonl')).totals.estimatedCost

// @ts-expect-error: a cost may be unknown
export const known: number = summary.totals.estimatedCost
// @ts-expect-error: the event belongs to another category
observer.publish({ type: 'git', event: 'file_read' })
// @ts-expect-error: there is no such level
createObserver({ capture: 'everything' })
// @ts-expect-error: a log is named by a path or a URL
await summarize(7)

// Compiled where neither an SDK, Node's types nor the DOM's are to be had.

import { createObserver, emissions, summarize, type Summary } from 'squad-observe'

declare const client: { createSession(config: { model: string }): Promise<{ sessionId: string }> }
declare function query(params: {
  prompt: string
  options?: { model?: string }
}): AsyncGenerator<{ type: 'result'; session_id: string }>
declare const anthropic: {
  messages: { create(params: { model: string }): Promise<{ role: 'assistant'; content: [] }> }
}

const observer = createObserver({ display: true, capture: 'metadata' })
observer.on('diagnostic', ({ message }) => message.length)
const session = await observer.wrap(client).createSession({ agentName: 'Ripley', model: 'gpt-4.1' })
observer.record('Ripley', session.sessionId, { type: 'session.idle' })
for await (const message of observer.wrap(query)({
  prompt: 'Go',
  options: { agentName: 'Dallas', model: 'opus' },
})) {
  observer.record('Dallas', null, message)
}
observer.record('Ash', 'chat', { role: 'user', content: 'Go' })
observer.record('Ash', 'chat', await observer.wrap(anthropic, 'Ash').messages.create({ model: 'opus' }))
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
// @ts-expect-error: the query keeps its own options
observer.wrap(query)({ prompt: 'Go', options: { modle: 'opus' } })
// @ts-expect-error: it is neither a client nor a query
observer.wrap({})
// @ts-expect-error: there is no such level
createObserver({ capture: 'everything' })
// @ts-expect-error: a log is named by a path or a URL
await summarize(7)

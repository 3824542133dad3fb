// Compiled, and never run: the three ways in, with the real SDKs' types.

import { query, type Query, type SDKUserMessage } from '@anthropic-ai/claude-agent-sdk'
import Anthropic from '@anthropic-ai/sdk'
import { createObserver } from '../../../index.js'

declare const prompts: AsyncIterable<SDKUserMessage>
declare const turn: Anthropic.MessageParam

const observer = createObserver()
const observed = observer.wrap(query)
export const replacement: typeof query = observed
const running: Query = observed({
  prompt: prompts,
  options: { agentName: 'Coder', canUseTool: async (name) => ({ behavior: 'deny', message: name.trim() }) },
})
for await (const message of running) observer.record('Coder', undefined, message)
for await (const prompt of prompts) observer.record('Coder', 'session', prompt)

const client: Anthropic = observer.wrap(new Anthropic(), 'Writer')
const params = { model: 'claude-sonnet-4-5', max_tokens: 100, messages: [turn] }
observer.record('Writer', 'chat', turn)
observer.record('Writer', 'chat', await client.messages.create(params))
observer.record('Writer', 'chat', await client.beta.messages.create(params))
for await (const event of client.messages.stream(params)) observer.record('Writer', 'chat', event)
for await (const event of client.beta.messages.stream(params)) observer.record('Writer', 'chat', event)

// @ts-expect-error: the query keeps its own options
observed({ prompt: 'Go', options: { maxTurns: 'many' } })
// @ts-expect-error: and takes no others
observed({ prompt: 'Go', options: { agentNam: 'Coder' } })
// @ts-expect-error: a turn names no session
observer.record('Writer', null, turn)
// @ts-expect-error: the class is no client
observer.wrap(Anthropic)

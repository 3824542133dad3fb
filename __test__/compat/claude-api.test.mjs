// The real client of the Anthropic API, against the scripted model.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { describe, it } from 'node:test'
import { promisify } from 'node:util'
import { Anthropic } from '@anthropic-ai/sdk'
import { Stream } from '@anthropic-ai/sdk/core/streaming'
import { MODEL, tool } from '../../examples/offline/claude/index.js'
import { closeAndReread, scratch, until } from '../support/observer.js'
import { collect, pluck } from '../support/values.js'
import { assertBilled, overspend, start } from './claude-kit.mjs'

const list = { say: 'I will look.', tools: [tool('bash', { command: 'ls -l' })] }
const scripts = {
  loop: { prompt: 'Work', steps: [list, list, { say: 'All done.' }] },
  runaway: {
    prompt: 'Spin',
    steps: [{ ...list, waitMs: 100, usage: { outputTokens: 10_000 }, forever: true }],
  },
  chat: { prompt: 'Hello', steps: [{ say: 'Hello to you.', forever: true }] },
  slow: { prompt: 'Drawl', steps: [{ say: 'One two three four.', streamMs: 60_000, forever: true }] },
  flaky: { prompt: 'Try', steps: [{ fail: { status: 529 } }, { say: 'Half of it', cut: true }] },
}

const request = (content, more) => ({
  model: MODEL,
  max_tokens: 100,
  messages: [{ role: 'user', content }],
  ...more,
})

const WAYS = {
  plain: (client, params) => client.messages.create(params),
  streamed: (client, params) => client.messages.stream(params).finalMessage(),
  'beta and streamed': (client, params) => client.beta.messages.stream(params).finalMessage(),
  'made by withOptions': (client, params) =>
    client.withOptions({ timeout: 9000 }).beta.messages.create(params),
}

async function startClient(t, options) {
  const started = await start(t, { scripts }, options)
  const bare = new Anthropic({ ...started.clientOptions, maxRetries: 0 })
  return { ...started, bare, client: started.observer.wrap(bare, 'Coder') }
}

async function loop(prompt, send) {
  const params = request(prompt)
  for (let turn = 0; turn < 10; turn++) {
    const { content, stop_reason: reason } = await send(params)
    if (reason !== 'tool_use') return
    const result = { type: 'tool_result', tool_use_id: content.at(-1).id, content: 'cart.js' }
    params.messages.push({ role: 'assistant', content }, { role: 'user', content: [result] })
  }
}

for (const [way, send] of Object.entries(WAYS)) {
  describe(`a loop that is ${way}`, () => {
    it("is one session with the model's bill", async (t) => {
      const { client, logged, model, observer } = await startClient(t)
      await loop('Work', (params) => send(client, params))
      const events = (await logged()).filter(({ type }) => /\.(user|request|message)$/.test(type))
      const turn = ['claude.user', 'claude.request', 'claude.message']
      assert.deepEqual(pluck(events, 'type'), [...turn, ...turn, ...turn])
      assert.equal(new Set(pluck(events, 'session')).size, 1)
      assert.deepEqual(events[2].data.content[1].input, { command: 'ls -l' })

      const summary = await closeAndReread(observer)
      assertBilled(summary.totals, model.bill())
      assert.deepEqual(
        summary.agents.map((row) => [row.agentName, row.status, row.toolCalls]),
        [['Coder', 'completed', 2]],
      )
    })

    it('is stopped by what it spends, until the next batch', async (t) => {
      const { client, model, observer } = await startClient(t, {
        budget: { perAgentUsd: 0.4, action: 'abort' },
      })
      await assert.rejects(
        loop('Spin', (params) => send(client, params)),
        /Coder is over budget/,
      )
      assert.equal(model.bill().apiCalls, 3)
      assertBilled((await observer.startBatch()).totals, model.bill())
      await send(client, request('Hello'))
    })
  })
}

describe('a wrapped client', () => {
  it("returns the SDK's own classes, and counts a call however it is read", async (t) => {
    const { bare, client, logged, model } = await startClient(t)
    assert.ok(client instanceof Anthropic && client.messages instanceof bare.messages.constructor)
    const { data, request_id: id } = await client.messages.create(request('Hello')).withResponse()
    assert.deepEqual([data.content[0].text, data['_request_id']], ['Hello to you.', id])
    const plain = await client.messages.create(request('Hello')).asResponse()
    assert.equal((await plain.json()).type, 'message')
    const raw = await client.messages.create(request('Hello', { stream: true })).asResponse()
    assert.deepEqual([raw.bodyUsed, raw.url], [false, plain.url])
    assert.match(await raw.text(), /message_stop/)
    const stream = await client.messages.create(request('Hello', { stream: true }))
    assert.ok(stream instanceof Stream)
    const [left, right] = await Promise.all(stream.tee().map(collect))
    assert.deepEqual(left, right)
    await client.messages.parse(request('Hello'))
    await client.beta.messages.toolRunner(request('Hello', { tools: [] }))
    assert.equal((await logged('message')).length, model.bill().apiCalls)
    assert.deepEqual(await logged('request_failed'), [])
  })

  it("throws the SDK's own errors, and logs a retried turn once", async (t) => {
    const { client, logged } = await startClient(t)
    await assert.rejects(client.messages.create(request('Try')), Anthropic.APIError)
    await assert.rejects(client.messages.stream(request('Try')).finalMessage())
    await client.messages.create(request('Try'))
    const failures = pluck(await logged('request_failed'), 'data')
    assert.deepEqual(
      failures.map(({ status, aborted }) => [status, aborted]),
      [
        [529, false],
        [undefined, false],
      ],
    )
    assert.deepEqual([(await logged('user')).length, new Set(pluck(await logged(), 'session')).size], [1, 1])
  })

  it('leaves a rejection unhandled exactly when the SDK does', async (t) => {
    const { clientOptions } = await start(t, { scripts })
    const program = `
      const bare = new (require('@anthropic-ai/sdk').Anthropic)(${JSON.stringify(clientOptions)})
      const observer = require('../../index.js').createObserver({ dir: ${JSON.stringify(scratch())} })
      const { messages } = process.argv[1] === 'wrapped' ? observer.wrap(bare) : bare
      const request = (content) => ({ model: 'any', max_tokens: 1, messages: [{ role: 'user', content }] })
      process.on('unhandledRejection', (error) => console.log(/Case \\w+/.exec(error.message)[0]))
      messages.create(request('Case forgotten'))
      messages.create(request('Case caught')).catch(() => {})
      messages.create(request('Case raw')).asResponse().catch(() => {})
      messages.stream(request('Case heard')).on('error', () => {})`
    const where = { cwd: import.meta.dirname, env: { HOME: scratch() } }
    for (const kind of ['bare', 'wrapped']) {
      const { stdout } = await promisify(execFile)(process.execPath, ['-e', program, kind], where)
      assert.equal(stdout, 'Case forgotten\n', kind)
    }
  })

  it("passes the caller's abort on, and aborts calls in flight for a budget", async (t) => {
    const { client, logged, model, observer } = await startClient(t, {
      budget: { perAgentUsd: 50, action: 'abort' },
    })
    const controller = new AbortController()
    const own = client.messages.stream(request('Drawl'), { signal: controller.signal })
    own.on('text', () => controller.abort())
    await assert.rejects(own.finalMessage(), Anthropic.APIUserAbortError)

    const stream = await client.messages.create(request('Drawl', { stream: true }))
    const calls = [collect(stream), client.messages.stream(request('Drawl')).finalMessage()]
    await until(() => model.requests() === 3)
    overspend(observer, 'Coder', (await logged('request')).at(-1).session)
    await Promise.all(calls.map((call) => assert.rejects(call, /Coder is over budget/)))
    await assert.rejects(client.messages.create(request('Hello')).withResponse(), /Coder is over budget/)
    assert.equal(model.requests(), 3)
    assert.deepEqual(pluck(pluck(await logged('request_failed'), 'data'), 'aborted'), [
      true,
      true,
      true,
      true,
    ])
  })
})

'use strict'

// What wrap() and record() log of Claude's SDKs, with fakes of both. The real ones run in __test__/compat.

const assert = require('node:assert/strict')
const { EventEmitter, on, once } = require('node:events')
const { describe, it } = require('node:test')
const { setImmediate: nextTurn } = require('node:timers/promises')
const { createObserver } = require('squad-observe')
const { observe, readEvents, usage } = require('../support/observer.js')
const { collect, pluck } = require('../support/values.js')

const USAGE = 'usage_EXPERIMENTAL_MAY_CHANGE_DO_NOT_RELY_ON_THIS_API_YET'
const BUDGET = { budget: { perAgentUsd: 1, action: 'abort' } }

const message = (type, fields) => ({ type, session_id: 's', ...fields })
const system = (subtype, fields) => message('system', { subtype, ...fields })
const init = system('init')
const result = message('result', { subtype: 'success' })
const block = (role, parent, type) =>
  message(role, { parent_tool_use_id: parent, message: { role, content: [{ type }] } })
const task = (id, fields) =>
  system('task_started', {
    task_id: id,
    tool_use_id: id,
    task_type: 'local_agent',
    spawn_depth: 1,
    ...fields,
  })
const user = (content) => ({ role: 'user', content })
const answer = (id, content) => ({
  id,
  type: 'message',
  role: 'assistant',
  content,
  usage: { input_tokens: 1 },
})
const text = (words) => [{ type: 'text', text: words }]

const STREAM = [
  { type: 'message_start', message: { ...answer('m1', []), usage: { input_tokens: 9, output_tokens: 1 } } },
  { type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } },
  { type: 'content_block_delta', index: 0, delta: { type: 'thinking_delta', thinking: 'Hm.' } },
  {
    type: 'content_block_start',
    index: 1,
    content_block: { type: 'tool_use', id: 't1', name: 'bash', input: {} },
  },
  { type: 'content_block_delta', index: 1, delta: { type: 'input_json_delta', partial_json: '{"command":' } },
  { type: 'content_block_delta', index: 1, delta: { type: 'input_json_delta', partial_json: '"ls"}' } },
  {
    type: 'message_delta',
    delta: { stop_reason: 'tool_use' },
    usage: { input_tokens: null, output_tokens: 7 },
  },
  { type: 'message_stop' },
]

function start(t, options) {
  const observed = observe(t, { capture: 'full', ...options })
  const { observer, log } = observed
  async function logged(type) {
    await observer.flush()
    return readEvents(log).filter((event) => !type || event.type === `claude.${type}`)
  }
  const types = async () => pluck(await logged(), 'type').map((type) => type.replace('claude.', ''))
  /** Makes the engine stop a session, with a call of $10. */
  function overspend(agent, session) {
    observer.record(agent, session, usage({ copilotUsage: { totalNanoAiu: 1e12 } }))
    return observer.flush()
  }
  return { ...observed, logged, types, overspend }
}

/** A query whose messages the test sends. An error among them is thrown. */
class FakeQuery extends EventEmitter {
  #messages = on(this, 'message', { close: ['end'] })
  interrupts = 0
  /** What settles each request for the totals. */
  asked = []

  constructor(params) {
    super()
    this.params = params
  }
  async send(...messages) {
    for (const each of messages) this.emit('message', each)
    await nextTurn()
  }
  async *[Symbol.asyncIterator]() {
    for await (const [each] of this.#messages) {
      if (each instanceof Error) throw each
      yield each
    }
  }
  async next() {}
  async return() {
    this.close()
  }
  close() {
    this.emit('end')
  }
  async interrupt() {
    this.interrupts++
  }
  [USAGE]() {
    return new Promise((resolve) => this.asked.push(resolve))
  }
}

function ask(observer, options, prompt = 'Go') {
  let fake
  const query = observer.wrap((params) => (fake = new FakeQuery(params)))({ prompt, options })
  return { query, fake }
}

/** Plays a whole query, and gives what its caller gets. */
async function play(observer, messages, options) {
  const { query, fake } = ask(observer, options)
  await fake.send(...messages)
  fake.close()
  return collect(query)
}

describe('record()', () => {
  it('names each of the shapes, and takes a missing session from the message', async (t) => {
    const { observer, record, logged } = start(t)
    observer.record('Ripley', null, { ...init, uuid: 'u1' })
    record(message('stream_event', { event: STREAM[7] }), message('novelty'), user('Hi'), answer('m1', []))
    record({ role: 'assistant', content: 'Hello' })
    const events = await logged()
    assert.deepEqual(
      events.map(({ type, session, id }) => [type, session, id]),
      [
        ['claude.system.init', 's', 'u1'],
        ['claude.stream_event.message_stop', 's', undefined],
        ['claude.novelty', 's', undefined],
        ['claude.user', 's', undefined],
        ['claude.message', 's', 'm1'],
      ],
    )
    assert.deepEqual([events[3].data, observer.snapshot().health.refusedEvents], [{ message: user('Hi') }, 0])
  })

  it("assembles each session's stream, and skips the final message that repeats it", async (t) => {
    const { observer, logged } = start(t)
    for (const event of [...STREAM, answer('m1', [])]) {
      for (const session of ['a', 'b']) observer.record('Ripley', session, event)
    }
    const content = [
      { type: 'thinking', thinking: 'Hm.' },
      { type: 'tool_use', id: 't1', name: 'bash', input: { command: 'ls' } },
    ]
    const whole = {
      ...answer('m1', content),
      stop_reason: 'tool_use',
      usage: { input_tokens: 9, output_tokens: 7 },
    }
    assert.deepEqual(pluck(await logged('message'), 'data'), [whole, whole])
  })

  it("leaves Squad's events of the same names alone", async (t) => {
    const { record, types } = start(t)
    const events = [
      { type: 'message', content: 'Hi', role: 'assistant' },
      { type: 'message_delta', deltaContent: 'H', delta: 'H' },
      { type: 'message_start', messageId: 'm' },
      { type: 'error', message: 'No.', errorType: 'quota' },
      { type: 'usage', inputTokens: 1 },
    ]
    record(...events)
    assert.deepEqual(await types(), [
      'assistant.message',
      'assistant.message_delta',
      'message_start',
      'session.error',
      'assistant.usage',
    ])
  })

  it('survives getters that throw', async (t) => {
    const { record, types } = start(t)
    const broken = (value, key) =>
      Object.defineProperty({ ...value }, key, { enumerable: true, get: assert.fail })
    record(broken(init, 'uuid'), STREAM[0], broken(STREAM[1], 'content_block'), STREAM[7], answer('m1', []))
    assert.deepEqual(await types(), [
      'system.init',
      'message_start',
      'content_block_start',
      'message_stop',
      'message',
    ])
  })
})

describe('a wrapped query', () => {
  it('is logged from its prompt to its end, before its caller reads anything', async (t) => {
    const { observer, logged, types } = start(t)
    const { query, fake } = ask(observer, Object.freeze({ agentName: 'Ripley', model: 'opus' }))
    await fake.send(init, result)
    fake.close()
    await nextTurn()
    assert.deepEqual(await types(), ['query', 'user', 'system.init', 'result', 'query_ended'])
    assert.ok((await logged()).every(({ agent, session }) => agent === 'Ripley' && session === 's'))
    const options = { model: 'opus', includePartialMessages: true, forwardSubagentText: true }
    assert.deepEqual(fake.params, { prompt: 'Go', options })
    assert.deepEqual([query instanceof FakeQuery, await collect(query)], [true, [init, result]])
  })

  it('hides from its caller what only we asked for', async (t) => {
    const { observer, logged } = start(t)
    const shown = [
      init,
      task('near'),
      task('nested', { spawn_depth: 2 }),
      task('far', { is_backgrounded: true }),
      block('user', 'near', 'text'),
      block('assistant', 'near', 'tool_use'),
      block('assistant', 'far', 'text'),
    ]
    const hidden = [
      system('status', { status: 'requesting' }),
      ...STREAM.map((event) => message('stream_event', { event })),
      block('assistant', 'near', 'text'),
      block('assistant', 'nested', 'tool_use'),
    ]
    const all = [...shown, ...hidden]
    assert.deepEqual(await play(observer, all), shown)
    assert.deepEqual(await logged('stream_event.content_block_delta'), [])
    assert.equal((await logged('stream_event.message_delta')).length, 1)
    assert.deepEqual(
      await play(observer, all, { includePartialMessages: true, forwardSubagentText: true }),
      all,
    )
  })

  it('ends once, with its reason', async (t) => {
    const { observer, logged } = start(t)
    const error = new Error('It died.')
    const abortController = new AbortController()
    abortController.abort()
    await assert.rejects(play(observer, [init, { ...result, is_error: true }, error]), error)
    await assert.rejects(play(observer, [error]), error)
    await assert.rejects(play(observer, [init, error], { abortController }), error)
    for (const method of ['close', 'return']) {
      const { query } = ask(observer)
      const pending = query.next()
      await query[method]()
      assert.equal((await pending).done, true)
    }
    await play(observer, [init, { ...init, session_id: 'cleared' }])
    assert.deepEqual(
      (await logged('query_ended')).map(({ data }) => Object.values(data).join(' ')),
      ['done', 'failed It died.', 'aborted', 'closed', 'closed', 'done', 'done'],
    )
  })

  it('asks for the totals one request at a time, and logs each answer after the messages before it', async (t) => {
    const { observer, types } = start(t)
    const { fake } = ask(observer, { resume: 's' })
    await fake.send(init, system('compact_boundary'), system('compact_boundary'))
    assert.equal(fake.asked.length, 1)
    fake.emit('message', result)
    fake.asked[0]({ session: {} })
    await nextTurn()
    await nextTurn()
    assert.deepEqual([(await types()).slice(-2), fake.asked.length], [['result', 'usage'], 2])
  })

  it('logs a permission as denied when its callback throws', async (t) => {
    const { observer, logged } = start(t)
    const { fake } = ask(observer, { canUseTool: () => assert.fail('No.') })
    await fake.send(init)
    await assert.rejects(
      fake.params.options.canUseTool('Bash', {}, { requestId: 'r', toolUseID: 't' }),
      /No\./,
    )
    assert.deepEqual(pluck((await logged()).slice(-2), 'data'), [
      { requestId: 'r', toolUseId: 't', toolName: 'Bash', input: {} },
      { requestId: 'r', denied: true },
    ])
  })

  it('is interrupted for a budget while a sub-agent works, and not at rest', async (t) => {
    const { observer, overspend, logged, warnings } = start(t, BUDGET)
    const { query, fake } = ask(observer)
    await fake.send(init, task('far', { is_backgrounded: true }), result)
    await overspend('claude', 's')
    assert.equal(fake.interrupts, 1)
    await fake.send(system('task_notification', { task_id: 'far', status: 'stopped' }))
    await overspend('claude', 's')
    fake.close()
    await collect(query)
    await overspend('claude', 's')
    assert.deepEqual([fake.interrupts, (await logged('query_ended'))[0].data.reason], [1, 'aborted'])
    assert.match(warnings.shift().message, /^claude may have spent more than was reported/)

    await overspend('Dallas', 'only-recorded')
    await observer.flush()
    assert.deepEqual(pluck(warnings, 'code'), ['budget_unenforced'])
  })

  it('only drops agentName if its observer is disabled or closed', async (t) => {
    const { observer } = start(t)
    await observer.close()
    for (const each of [observer, createObserver({ enabled: false })]) {
      const { query, fake } = ask(each, { agentName: 'Ripley', model: 'opus' })
      assert.equal(query, fake)
      assert.deepEqual(fake.params, { prompt: 'Go', options: { model: 'opus' } })
    }
  })
})

describe('a wrapped API client', () => {
  const wrap = (observer, create) => observer.wrap({ messages: { create } }, 'Ripley').messages

  it('keeps conversations apart whose answers are the same', async (t) => {
    const { observer, logged } = start(t)
    let calls = 0
    const messages = wrap(observer, async () => answer(`m${calls++}`, text('Yes.')))
    const yes = { role: 'assistant', content: 'Yes.' }
    await Promise.all(['a', 'b', 'b'].map((first) => messages.create({ messages: [user(first)] })))
    for (const first of ['b', 'b', 'a']) await messages.create({ messages: [user(first), yes, user('More')] })
    const sessions = pluck(await logged('user'), 'session')
    assert.deepEqual(
      sessions.map((session) => sessions.indexOf(session)),
      [0, 1, 2, 1, 2, 0],
    )
  })

  it('follows a thread, whose requests have only the new turns', async (t) => {
    const { observer, logged } = start(t)
    const messages = wrap(observer, async () => answer('m1', text('Yes.')))
    await messages.create({ thread: { type: 'create' }, messages: [user('Go')] })
    await messages.create({
      thread: { type: 'continue', previous_message_id: 'm1' },
      messages: [user('More')],
    })
    const [first, second] = pluck(await logged('user'), 'session')
    assert.equal(first, second)
  })

  it('logs the turns of a retried request once, even with a prefill', async (t) => {
    const { observer, logged, types } = start(t)
    const error = Object.assign(new Error('Busy.'), { status: 529 })
    const messages = wrap(observer, () => Promise.reject(error))
    const params = { model: 'opus', messages: [user('Go'), { role: 'assistant', content: '{' }] }
    for (let tries = 0; tries < 2; tries++) await assert.rejects(messages.create(params), error)
    assert.deepEqual(await types(), ['user', 'request', 'request_failed', 'request', 'request_failed'])
    assert.deepEqual((await logged()).at(-1).data, { status: 529, message: 'Busy.', aborted: false })
  })

  it('logs a stream as its message, or as aborted if its reader leaves', async (t) => {
    const { observer, logged } = start(t)
    const messages = wrap(observer, async () => ({
      async *[Symbol.asyncIterator]() {
        yield* STREAM
      },
    }))
    const open = () => messages.create({ stream: true, messages: [user('Go')] })
    assert.deepEqual(await collect(await open()), STREAM)
    for await (const event of await open()) if (event) break
    assert.deepEqual(pluck(await logged('message'), 'id'), ['m1'])
    assert.deepEqual(pluck(pluck(await logged('request_failed'), 'data'), 'aborted'), [true])
  })

  it('is refused once it is over budget, until the next batch', async (t) => {
    const { observer, logged, overspend } = start(t, BUDGET)
    const messages = wrap(observer, async ({ hangs }, { signal }) => {
      if (hangs) await once(signal, 'abort')
      if (signal.aborted) throw new Error('Request was aborted.')
      return answer('m1', text('Yes.'))
    })
    const send = (hangs) => messages.create({ hangs, messages: [user('Go')] })
    const inFlight = assert.rejects(send(true), /Ripley is over budget/)
    await overspend('Ripley', (await logged())[0].session)
    await inFlight
    await assert.rejects(send(), /Ripley is over budget/)
    await observer.startBatch()
    await send()
  })
})

it('wrap() names the three things that it takes', (t) => {
  const { observer } = start(t)
  for (const subject of [undefined, {}, { messages: {} }, FakeQuery]) {
    assert.throws(() => observer.wrap(subject), {
      name: 'TypeError',
      message: /createSession.*query.*messages\.create/,
    })
  }
})

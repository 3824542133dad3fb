'use strict'

const assert = require('node:assert/strict')
const { EventEmitter } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const squadObserve = require('squad-observe')
const {
  closeAndReread,
  event,
  observe,
  readEvents,
  readLog,
  scratch,
  until,
  untilLogged,
  usage,
} = require('../support/observer.js')
const { pluck } = require('../support/values.js')

const { summarize } = squadObserve

function shutdown(calls) {
  const counted = {
    requests: { count: calls },
    usage: { inputTokens: 1000 * calls, outputTokens: 100 * calls },
  }
  return event('session.shutdown', { modelMetrics: { 'gpt-4.1': counted } })
}

function fakeSession(sessionId) {
  const emitter = new EventEmitter()
  return {
    sessionId,
    on(handler) {
      emitter.on('event', handler)
      return () => emitter.off('event', handler)
    },
    emit: (...events) => events.forEach((each) => emitter.emit('event', each)),
    listenerCount: () => emitter.listenerCount('event'),
  }
}

test('import gives the same names as require', async () => {
  const { default: whole, 'module.exports': _, ...named } = await import('squad-observe')
  assert.deepEqual(named, { ...squadObserve })
  assert.equal(whole, squadObserve)
})

test('a line has the fixed keys first, then the envelope, the payload and the facts', async (t) => {
  const { observer, log } = observe(t)
  const sent = { data: usage().data, id: 'e1', type: 'assistant.usage', ephemeral: true, parentId: null }
  const before = Date.now()
  observer.record('Ripley', 's-1', sent)
  sent.data.inputTokens = 5
  await observer.flush()

  const [header, line] = readLog(log)
  assert.deepEqual([header.type, header.data.version], ['observe.start', 1])
  assert.ok(line.ts >= before - 1 && line.ts <= Date.now() + 1)
  assert.equal(
    JSON.stringify({ ...line, ts: 0 }),
    '{"ts":0,"agent":"Ripley","session":"s-1","type":"assistant.usage","id":"e1","ephemeral":true,"parentId":null,' +
      '"data":{"model":"gpt-4.1","inputTokens":1000,"outputTokens":100},"observe":{"price":{"nanoCredits":280000000,"source":"priceList"}}}',
  )
  assert.equal(observer.snapshot().totals.inputTokens, 1000)
})

test('a listener that is taken off hears no more, and an unknown event is an error', async (t) => {
  const { observer } = observe(t)
  const listener = t.mock.fn()
  await observer.on('snapshot', listener).off('snapshot', listener).close()
  assert.equal(listener.mock.callCount(), 0)
  assert.throws(() => observer.on('snapshots', listener), /no `snapshots` event/)
})

test('close() is idempotent, and is what disposal does', async (t) => {
  const { observer, log } = observe(t)
  await observer[Symbol.asyncDispose]()
  assert.equal(await observer.close(), await observer.close())
  assert.deepEqual(pluck(readLog(log), 'type'), ['observe.start', 'observe.end'])
})

describe('startBatch', () => {
  test('counts a call once when it falls between the events of that call', async (t) => {
    const { observer, record } = observe(t)
    const told = usage({ apiCallId: 'c1' })
    record(event('model.call_start'), told)
    const first = await observer.startBatch()
    record(event('model.call_finished', { outcome: 'success' }), event('session.idle'))
    const second = await observer.startBatch()
    record(event('model.call_start'), usage({ apiCallId: 'c2' }))
    const third = await observer.startBatch()
    record(event('session.usage_record', { usage: { ...told.data, apiCallId: 'c2' } }))
    assert.deepEqual(
      [first, second, third, await observer.close()].map(({ totals }) => totals.apiCalls),
      [1, 0, 1, 0],
    )
  })

  test('ends one batch and opens the next, and a session that spans them still validates', async (t) => {
    const { observer, dir } = observe(t)
    const session = fakeSession('s')
    observer.attach(session, 'Ripley')
    session.emit(usage(), event('subagent.started', { agentDisplayName: 'scout' }, { agentId: 'sub' }))
    const first = observer.startBatch('empty')
    const second = observer.startBatch('next')
    session.emit(usage(), usage({}, { agentId: 'sub' }), shutdown(3))
    const summaries = [await first, await second, await observer.close()]

    const calls = summaries.map(({ batchId, totals }) => `${batchId} ${totals.apiCalls}`)
    assert.deepEqual(calls, ['batch 1', 'empty 0', 'next 2'])
    assert.deepEqual([summaries[0].failure, summaries[2].sessions[0].validation.status], [null, 'match'])
    assert.deepEqual(pluck(summaries[2].agents, 'agentName'), ['Ripley', 'scout'])
    for (const summary of summaries)
      assert.deepEqual(await summarize(path.join(dir, `${summary.batchId}.jsonl`)), summary)
  })
})

describe('attach', () => {
  for (const [hasActiveWork, status] of [
    [true, 'incomplete'],
    [false, 'mismatch'],
  ]) {
    test(`is ${status} when totals taken ${hasActiveWork ? 'in mid-work' : 'at rest'} are a call off`, async (t) => {
      const { observer } = observe(t)
      const session = fakeSession('s')
      session.rpc = {
        usage: { getMetrics: async () => shutdown(2).data },
        metadata: { activity: async () => ({ hasActiveWork }) },
      }
      observer.attach(session, 'Ripley')
      await observer.flush()
      session.emit(usage(), shutdown(4))
      assert.equal((await observer.close()).sessions[0].validation.status, status)
    })
  }

  test('records until it is detached, and only once however often it is called', async (t) => {
    const { observer, log } = observe(t)
    const session = fakeSession('s')
    observer.attach(session, 'Ripley')
    const detach = observer.attach(session, 'Ripley')
    session.emit({ type: 'no.id' })
    detach()
    session.emit(usage())
    await observer.flush()
    assert.deepEqual([readEvents(log).length, session.listenerCount()], [1, 0])
  })
})

describe('wrap', () => {
  test('names an agent by the first thing in its config that can', async (t) => {
    const { observer } = observe(t)
    const charter = (content) => ({ systemMessage: { content } })
    const cases = [
      ['Given', { agentName: 'Given', clientName: 'squad-agent-other' }],
      ['fact-checker', { clientName: 'squad-agent-fact-checker', ...charter('# Other — Lead') }],
      ['Scribe', charter('# Notes\r\n\r\n## Identity\r\n\r\n- **Name:** Scribe\r\n')],
      ['Fact Checker', charter('# Fact Checker — Reviewer\n')],
      ['lead', { agent: 'lead', ...charter('# Rules\n\n## Project\n**Name:** Shop') }],
      ['agent-s5', { clientName: 'my-app', systemMessage: { content: 7 } }],
    ]
    const client = observer.wrap({
      createSession: async ({ sessionId, onEvent }) => (onEvent(usage()), fakeSession(sessionId)),
    })
    for (const [index, [, config]] of cases.entries())
      await client.createSession({ ...config, sessionId: `s${index}` })
    assert.deepEqual(
      pluck((await observer.close()).agents, 'agentName'),
      cases.map(([name]) => name),
    )
  })

  test("keeps the client's own methods, private state and class", async (t) => {
    class Client {
      #state = 'private'
      get state() {
        return this.#state
      }
      stop() {
        return this.#state
      }
      async createSession() {}
    }
    const client = observe(t).observer.wrap(new Client())
    assert.deepEqual([client instanceof Client, client.state, client.stop()], [true, 'private', 'private'])
  })

  test("takes agentName out of a copy of the config, and gives early events their session's id", async (t) => {
    const { observer, log } = observe(t)
    const onEvent = t.mock.fn()
    const createSession = async (given) => {
      assert.deepEqual(Object.keys(given), ['onEvent'])
      given.onEvent(event('session.info'))
      return fakeSession('made-by-the-sdk')
    }
    await observer.wrap({ createSession }).createSession(Object.freeze({ agentName: 'Ripley', onEvent }))
    await observer.flush()
    assert.deepEqual(
      readEvents(log).map(({ agent, session }) => [agent, session]),
      [['Ripley', 'made-by-the-sdk']],
    )
    assert.equal(onEvent.mock.callCount(), 1)
  })
})

test("a diagnostic compares an agent's spend with its median in earlier summaries", async (t) => {
  const dir = scratch()
  for (const calls of [1, 2, 9]) {
    const { observer } = observe(t, { dir, batchId: `earlier-${calls}` })
    for (let count = 0; count < calls; count++) observer.record('Ripley', 's', usage())
    await observer.close()
  }
  const { observer, log, diagnostics } = observe(t, { dir, slowAfterMs: 100 })
  await untilLogged(log, 'observe.history')
  for (let count = 0; count < 6; count++) observer.record('Ripley', 's', usage())
  for (const agent of ['Ripley', 'Newcomer'])
    observer.record(agent, agent, event('tool.execution_start', { toolName: 'bash' }))
  const stallOf = (name) =>
    until(() => diagnostics.find(({ agentName, cause }) => agentName === name && cause === 'tool'))

  assert.deepEqual((await stallOf('Ripley')).history, {
    batches: 3,
    medianTokens: 2200,
    medianCost: 0.0056,
    ratio: 3,
  })
  assert.equal('history' in (await stallOf('Newcomer')), false)
  await closeAndReread(observer)
})

test('summarize names the cause when there is no log to read', async () => {
  const file = path.join(scratch(), 'notes.txt')
  await assert.rejects(summarize(file), /notes\.txt: no such file/)
  fs.writeFileSync(file, 'just notes\n')
  await assert.rejects(summarize(file), /notes\.txt is not a log/)
  fs.writeFileSync(file, '{"ts":1,"agent":"","session":"","type":"observe.start","data":{"version":99}}\n')
  await assert.rejects(summarize(file), /log format 99.*upgrade/)
})

test('the idle that follows an error is no completion in the next batch either', async (t) => {
  const { observer } = observe(t)
  const statusAfter = async (...types) => {
    for (const type of types) observer.record('Ripley', 's', event(type))
    await observer.flush()
    return observer.snapshot().agents[0].status
  }
  assert.equal(await statusAfter('user.message', 'session.error'), 'failed')
  await observer.startBatch()
  assert.equal(await statusAfter('session.idle'), 'waiting')
  assert.equal(await statusAfter('user.message', 'session.idle'), 'completed')
})

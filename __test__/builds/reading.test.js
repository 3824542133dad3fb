'use strict'

// A build as other processes see it: after a restart, through `emissions()`, `status` and server-sent events.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const http = require('node:http')
const { test } = require('node:test')
const { emissions } = require('squad-observe')
const { serve } = require('../../examples/emission-server.js')
const { everyCategory, featureFile, observeBuild, thought } = require('../support/build.js')
const { assertFails, run, runJson, start } = require('../support/command.js')
const { readyHost } = require('../support/host.js')
const { closeAndReread, observe, until } = require('../support/observer.js')
const { collect, jsonLines, pluck } = require('../support/values.js')

for (const capture of ['standard', 'metadata']) {
  test(`a restart carries on an archived build's ids, sessions and features under ${capture} capture`, async (t) => {
    const list = featureFile()
    const options = { capture, build: { featureList: list.file } }
    list.write(true, false, false)
    const first = observeBuild(t, options)
    first.send('session.start')
    await first.observer.close()
    await runJson(['cleanup', '--compress-after', '0s', '--dir', first.dir])
    assert.ok(!fs.existsSync(first.log))
    assert.deepEqual(await collect(emissions(first.log)), first.heard)

    const second = observeBuild(t, { ...options, dir: first.dir })
    second.send('session.start')
    await second.observer.flush()
    list.write(true, true, true)
    await until(() => second.heard.some(({ event }) => event === 'build_completed'))
    await closeAndReread(second.observer)

    const all = await collect(emissions(first.log))
    assert.deepEqual(all, [...first.heard, ...second.heard])
    assert.deepEqual(
      pluck(all, 'id'),
      all.map((_, at) => `batch:${at + 1}`),
    )
    assert.equal(second.heard[0].event, 'build_resumed')
    const [session] = await second.of('session')
    assert.deepEqual([session.sessionNumber, session.isInitializer], [2, false])
    assert.deepEqual(pluck(await second.of('feature'), 'featureId'), ['feature-2', 'feature-3'])
  })
}

test('a follower catches up from an id and misses nothing, until the observer closes', async (t) => {
  const { observer, heard, log } = observeBuild(t, {})
  const fromStart = collect(emissions(log, { follow: true }))
  for (let number = 0; number < 3000; number++) observer.publish(thought(`${number}`))
  await observer.flush()
  const followed = []
  for await (const emission of emissions(log, { after: heard[999].id, follow: true })) {
    if (followed.push(emission) === 2000) observer.publish(thought('later'))
    if (emission.summary === 'later') await observer.close()
  }
  assert.deepEqual(followed, heard.slice(1000))
  assert.deepEqual(await fromStart, heard)
})

test('a follower can be aborted, and a wrong id or option is an error', async (t) => {
  const { observer, log } = observeBuild(t)
  await observer.flush()
  const abort = new AbortController()
  const following = emissions(log, { follow: true, signal: abort.signal })
  await following.next()
  const next = following.next()
  abort.abort()
  await assert.rejects(next, { name: 'AbortError' })
  await observer.close()
  await assert.rejects(collect(emissions(log, { after: 'nope' })), /no emission with the id "nope"/)
  await assert.rejects(collect(emissions(log, { follow: 1 })), { name: 'TypeError', message: /`follow`/ })
  await assert.rejects(collect(emissions(log, 'shop:1')), { name: 'TypeError', message: /must be an object/ })
})

test('status shows the four views of a live build', async (t) => {
  const { observer, dir } = observeBuild(t, {})
  for (const emission of everyCategory('User profile page')) observer.publish(emission)
  await observer.flush()
  const { stdout, code } = await run(['status', '--dir', dir])
  assert.equal(code, 0)
  for (const expected of [
    /Building: batch/,
    /█+░+ {2}75\/200 features \(37%\)/,
    /Current: +Feature 76 - User profile page/,
    /Elapsed: 4h 23m · Remaining: ~2h 15m · Session 3 · Iteration 8\/20/,
    /Strategy: fixing \(attempt 2\/3\)/,
    /\d\d:\d\d:\d\d ✓ Verification tests: 3 passed, 0 failed/,
    /Style features \(0\/1\)\n {2}● User profile page \(in progress\)/,
  ]) {
    assert.match(stdout, expected)
  }
})

test('status --watch follows a build, and says so when its process dies', async (t) => {
  const list = featureFile()
  list.write(false, false)
  const main = async (featureList) => {
    const observer = createObserver({ batchId: 'shop', build: { featureList } })
    await observer.flush()
    say('ready')
    setInterval(() => observer, 1000)
  }
  const { child, dir } = await readyHost(t, main, { argument: list.file })
  const [text, json] = [[], ['--json']].map((more) =>
    start(['status', 'shop', '--watch', '--dir', dir, ...more]),
  )
  await until(() => text.output.stdout.includes('0/2 features'))
  list.write(true, false)
  await until(() => text.output.stdout.includes('1/2 features'))
  child.kill('SIGKILL')
  assert.match((await text.ended).stdout, /Crashed: shop[^]*process died/)
  assert.equal(jsonLines((await json.ended).stdout).at(-1).status, 'crashed')
})

test('status --full lists every feature', async (t) => {
  const list = featureFile()
  list.write(...Array(30).fill(false))
  const { observer, log } = observeBuild(t, { build: { featureList: list.file } })
  await observer.close()
  const listed = async (...flags) =>
    (await run(['status', log, ...flags])).stdout.match(/^ {2}[○●] /gm).length
  assert.ok((await listed()) < 30)
  assert.equal(await listed('--full'), 30)
})

test('status says when a batch is no build', async (t) => {
  const { observer, log } = observe(t)
  await observer.close()
  await assertFails(['status', log], 1, /holds no build/)
})

test('the example server sends what follows Last-Event-ID', async (t) => {
  const { observer, heard, log } = observeBuild(t, {})
  for (const summary of ['a', 'b']) observer.publish(thought(summary))
  await observer.flush()
  const server = await serve(log)
  t.after(() => server.close())
  const get = async (headers) => {
    const request = http.get({ host: '127.0.0.1', port: server.address().port, headers, agent: false })
    return (await once(request, 'response'))[0].setEncoding('utf8')
  }

  const response = await get({ 'last-event-id': heard[0].id })
  observer.publish(thought('c'))
  await observer.close()
  const expected = heard
    .slice(1)
    .map((emission) => `id: ${emission.id}\ndata: ${JSON.stringify(emission)}\n\n`)
  assert.equal((await collect(response)).join(''), expected.join(''))
  assert.match(
    (await collect(await get({ 'last-event-id': 'nope' }))).join(''),
    /^event: failure\ndata: .*nope/,
  )
  assert.equal((await get({ host: 'example.com' })).resume().statusCode, 403)
})

'use strict'

// A host that lives long: what its finished sessions and batches cost it.

const { monitorEventLoopDelay } = require('node:perf_hooks')
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises')
const { createObserver } = require('squad-observe')
const { cpuMsOf, serve } = require('../support/measure.js')
const { fixtureLines, freshId } = require('../support/mix.js')
const { inChild, inTurns, printTable, printVerdict } = require('../support/turns.js')

const SESSIONS = 10_000
const RESUMES = 2000
/** V8's room for new objects grows by 30 MB at some point, whatever the sessions hold. */
const SMALL_NURSERY = '--max-semi-space-size=1'

/** The events of one recorded session, from its start to its shutdown. */
function recordedSession() {
  const lines = fixtureLines('recordings/team').map((line) => JSON.parse(line))
  const own = lines.filter(({ session, type }) => session === lines[0].session && !type.endsWith('_delta'))
  return own.map(({ ts: _ts, agent: _agent, session: _session, ...event }) => event)
}

/** Stands in for the SDK's client. Each session plays the recorded one at once. @param {object[]} events */
function clientOf(events) {
  let count = 0
  return {
    createSession(/** @type {any} */ { sessionId, onEvent }) {
      for (const event of events) onEvent({ ...event, id: freshId(count++) })
      return Promise.resolve({ sessionId })
    },
    resumeSession: (/** @type {string} */ sessionId, /** @type {object} */ _config) =>
      Promise.resolve({ sessionId }),
  }
}

/** @param {string} dir */
function openHost(dir) {
  const observer = createObserver({ enabled: true, strict: true, dir, batchId: 'bench' })
  const client = observer.wrap(clientOf(recordedSession()))
  let sessions = 0
  /** @param {number} count */
  async function runSessions(count) {
    for (let index = 0; index < count; index++) {
      await client.createSession({ sessionId: freshId(sessions), agentName: `Agent ${sessions++ % 8}` })
      await nextTurn()
    }
  }
  return { observer, client, runSessions }
}

/** @type {Record<string, (dir: string, count: number) => Promise<Record<string, number>>>} */
const JOBS = {
  async memory(dir, count) {
    const { observer, runSessions } = openHost(dir)
    // The first sessions fill the buffers, which are the same size for any number.
    await runSessions(2000)
    await observer.flush()
    const before = process.memoryUsage.rss()
    await runSessions(count)
    await observer.flush()
    return { kilobytes: (process.memoryUsage.rss() - before) / count / 1000 }
  },

  async stall(dir, count) {
    const { observer, runSessions } = openHost(dir)
    let rows = 0
    observer.on('snapshot', ({ agents, sessions }) => (rows = Math.min(agents.length, sessions.length)))
    await runSessions(count)
    await sleep(1000)
    const delay = monitorEventLoopDelay({ resolution: 1 })
    delay.enable()
    for (let round = 0; round < 200; round++) await Promise.all([runSessions(1), sleep(20)])
    if (rows <= count) throw new Error(`The listener saw ${rows} rows`)
    return { ms: delay.max / 1e6 }
  },

  async heap(dir, count) {
    const { observer, runSessions } = openHost(dir)
    observer.on('snapshot', ({ totals }) => totals)
    await runSessions(count)
    const { sessions } = await observer.close()
    if (sessions.length !== count) throw new Error(`The summary has ${sessions.length} sessions`)
    return { megabytes: process.memoryUsage().heapUsed / 1e6 }
  },

  async batches(dir, count) {
    const { observer, runSessions } = openHost(dir)
    const ms = await cpuMsOf(async () => {
      for (let index = 0; index < count; index++) await runSessions(1).then(() => observer.startBatch())
      await observer.close()
    })
    return { ms }
  },

  /** The sessions are those of an earlier run, so that the engine must be asked for each one's agent. */
  async resumes(dir, count) {
    const earlier = openHost(dir)
    await earlier.runSessions(count)
    await earlier.observer.close()
    const { observer, client } = openHost(dir)
    await observer.flush()
    const ms = await cpuMsOf(async () => {
      for (let index = 0; index < RESUMES; index++) await client.resumeSession(freshId(index), {})
    })
    return { ms }
  },
}

/** @param {string} name @param {number} count @param {string[]} [nodeOptions] */
function job(name, count, nodeOptions) {
  return () => inChild(__filename, { name, count }, nodeOptions)
}

async function compare() {
  const { host } = await inTurns(3, {
    host: async () => ({
      ...(await job('memory', SESSIONS, [SMALL_NURSERY])()),
      ...(await job('stall', SESSIONS)()),
    }),
  })
  printTable(
    `${SESSIONS.toLocaleString('en-US')} finished sessions`,
    { host },
    { kilobytes: 'KB a session', ms: 'worst stall with a listener that reads all rows, ms' },
  )
  printVerdict('memory for each', host.kilobytes.median, ' KB', { atMost: 6 })
  printVerdict('worst stall', host.ms.median, ' ms', { atMost: 25 })
  const { megabytes } = await job('heap', 50_000, ['--max-old-space-size=128'])()
  printVerdict('heap in use after 50,000 sessions and their summary', megabytes, ' MB', { atMost: 128 })

  const figures = await inTurns(3, {
    '200 batches': job('batches', 200),
    '2,000 batches': job('batches', 2000),
    '2,000 resumes among 2,000 sessions': job('resumes', 2000),
    '2,000 resumes among 20,000 sessions': job('resumes', 20_000),
  })
  printTable('Batches and resumes', figures, { ms: 'CPU ms' })
  const [few, many, amongFew, amongMany] = Object.values(figures).map(({ ms }) => ms.median)
  printVerdict('ten times the batches', many / few, 'x', { atMost: 12 })
  printVerdict('a resume among ten times the sessions', amongMany / amongFew, 'x', { atMost: 1.2 })
}

if (require.main?.filename === __filename) serve(({ name, dir, count }) => JOBS[name](dir, count))
module.exports = { compare }

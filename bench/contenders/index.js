'use strict'

// Each way to get events into a log, behind one shape.

const { once } = require('node:events')
const path = require('node:path')

/**
 * @typedef {object} Contender
 * @property {string} file
 * @property {(agent: string, session: string, event: any) => void} record
 * @property {() => Promise<unknown>} close resolves once the last byte is written
 */

/**
 * @typedef {object} Screen where a live table goes, with its total as `1,234 input / …`
 * @property {any} stream
 * @property {() => void} [onSnapshot] a listener for ours
 */

/**
 * @param {import('squad-observe').ObserverOptions['capture']} capture
 * @returns {(dir: string, screen?: Screen) => Promise<Contender>}
 */
function ours(capture) {
  return async (dir, screen) => {
    const { createObserver } = require('squad-observe')
    const display = screen ? { stream: screen.stream } : false
    const observer = createObserver({ enabled: true, strict: true, dir, batchId: 'bench', capture, display })
    if (screen?.onSnapshot) observer.on('snapshot', screen.onSnapshot)
    await observer.flush()
    return {
      file: path.join(dir, 'bench.jsonl'),
      record: (agent, session, event) => observer.record(agent, session, event),
      async close() {
        const { health } = await observer.close()
        if (Object.values(health).some((count) => count > 0)) throw new Error(JSON.stringify(health))
      },
    }
  }
}

/**
 * @param {(pino: typeof import('pino'), file: string) => any} open
 * @returns {(dir: string) => Promise<Contender>}
 */
function withPino(open) {
  return async (dir) => {
    const pino = require('pino')
    const file = path.join(dir, 'bench.jsonl')
    const destination = open(pino, file)
    await once(destination, 'ready')
    const logger = pino({ base: null }, destination)
    return {
      file,
      record: (agent, session, event) => logger.info({ agent, session, event }),
      close() {
        const closed = once(destination, 'close')
        destination.end()
        return closed
      },
    }
  }
}

/** @type {Record<string, (dir: string, screen?: Screen) => Promise<Contender>>} */
const CONTENDERS = {
  'ours, full': ours('full'),
  'ours, standard': ours('standard'),
  'plain JS': async (dir, screen) => require('./plain.js').open(path.join(dir, 'bench.jsonl'), screen),
  'pino, sync': withPino((pino, dest) => pino.destination({ dest, sync: true, minLength: 8192 })),
  'pino, async': withPino((pino, dest) => pino.destination({ dest, sync: false, minLength: 8192 })),
  'pino, worker': withPino((pino, destination) =>
    pino.transport({ target: 'pino/file', options: { destination } }),
  ),
}

module.exports = { CONTENDERS }

'use strict'

// Puts the events of one API stream together into its Message, from which the engine takes tools and usage.
//
// It copies what it keeps, because the SDK's own stream helper changes the events' objects as the stream goes on.

/** Both are far above what a model can write in one answer. */
const MAX_BLOCKS = 4096
const MAX_CHARACTERS = 2_000_000

class Assembly {
  #message
  /** @type {Map<number, any>} */
  #blocks = new Map()
  /** The JSON text so far of each tool call's input. @type {Map<number, string>} */
  #inputs = new Map()
  #characters = 0

  /** @param {any} message that of the `message_start` event */
  constructor(message) {
    this.#message = { ...message, usage: { ...message?.usage } }
    if (!Array.isArray(message?.content)) return
    for (const [index, block] of message.content.entries()) this.#open(index, block)
  }

  /** @param {any} event any later event of the stream */
  add(event) {
    if (event.type === 'content_block_start') this.#open(event.index, event.content_block)
    else if (event.type === 'content_block_delta') this.#extend(event.index, event.delta)
    else if (event.type === 'message_delta') {
      Object.assign(this.#message, event.delta)
      // The counts are cumulative, and a null leaves the earlier count as it was.
      for (const [key, count] of Object.entries(event.usage ?? {})) {
        if (count !== null && count !== undefined) this.#message.usage[key] = count
      }
    }
  }

  finish() {
    for (const [index, json] of this.#inputs) {
      try {
        this.#blocks.get(index).input = JSON.parse(json)
      } catch {
        // The input is empty or was cut short, so the block keeps the one that it began with.
      }
    }
    return { ...this.#message, content: [...this.#blocks.values()] }
  }

  /** @param {number} index @param {any} block */
  #open(index, block) {
    if (this.#blocks.size < MAX_BLOCKS) this.#blocks.set(index, { ...block })
  }

  /** @param {number} index @param {any} delta */
  #extend(index, delta) {
    const block = this.#blocks.get(index)
    if (!block) return
    switch (delta?.type) {
      case 'text_delta':
        block.text = this.#joined(block.text, delta.text)
        break
      case 'thinking_delta':
        block.thinking = this.#joined(block.thinking, delta.thinking)
        break
      case 'input_json_delta':
        this.#inputs.set(index, this.#joined(this.#inputs.get(index), delta.partial_json))
    }
  }

  /** @param {string | undefined} text @param {unknown} piece */
  #joined(text = '', piece) {
    if (typeof piece !== 'string') return text
    this.#characters += piece.length
    return this.#characters <= MAX_CHARACTERS ? text + piece : text
  }
}

module.exports = { Assembly }

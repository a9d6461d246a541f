// The way from a sensor's controller to the firmware: by DMA if a stream answers, or else through a FIFO that overruns.
using System;
using System.Collections.Generic;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Receiver
    {
        public Receiver(Feed feed, IDmaRouter dma, string request, Func<bool> usesDma)
        {
            (this.feed, this.dma, this.request, this.usesDma) = (feed, dma, request, usesDma);
            var handover = new Handover(feed);
            filled = (end, bytes) => handover.Filled(end, bytes, bytes / stream.ItemSize / wordsPerSample);
        }

        public int Waiting => fifo.Count;

        public bool HasOverrun;

        // The samples that it takes before the firmware must hear of one.
        public int Room => Stream?.Room / wordsPerSample ?? 1;

        // One of the words that make a sample.
        public void Put(uint word, int wordsPerSample, int fifoSize)
        {
            this.wordsPerSample = wordsPerSample;
            if(Stream != null)
            {
                stream.Put(word, filled);
            }
            else if(fifo.Count < fifoSize)
            {
                fifo.Enqueue(word);
            }
            else
            {
                HasOverrun = true;
                feed.Lose(++dropped % wordsPerSample == 0 ? 1 : 0);
            }
        }

        public void Flush() => stream?.Flush();

        public uint Read()
        {
            feed.NoteRead();
            return last = fifo.Count > 0 ? fifo.Dequeue() : last;
        }

        public void Drain()
        {
            while(fifo.Count > 0 && Stream != null)
            {
                stream.Put(fifo.Dequeue(), filled);
            }
            Flush();
        }

        public void Clear()
        {
            fifo.Clear();
            HasOverrun = false;
        }

        private DmaStream Stream => usesDma() ? stream = dma.StreamFor(request) : null;

        private DmaStream stream;
        private uint last;
        private int wordsPerSample = 1;
        private long dropped;
        private readonly Feed feed;
        private readonly IDmaRouter dma;
        private readonly string request;
        private readonly Func<bool> usesDma;
        private readonly Action<ulong, long> filled;
        private readonly Queue<uint> fifo = new Queue<uint>();
    }
}

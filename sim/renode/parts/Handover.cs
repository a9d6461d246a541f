// Counts the samples in DMA buffers that are filled again before the firmware has read them.
using System;
using System.Collections.Generic;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Handover
    {
        public Handover(Feed feed) => this.feed = feed;

        // Only a buffer's end is watched, since that cannot have been read while it was being filled.
        public void Filled(ulong end, long bytes, long samples)
        {
            if(!feed.IsLoaded || bytes < LeastBytes)
            {
                return;
            }
            if(unread.ContainsKey(end))
            {
                feed.Lose(samples);
                return;
            }
            if(unread.Count == MostBuffers)
            {
                return;
            }
            var neighbours = 0;
            var trap = unread[end] = new Trap { Start = end - (ulong)Math.Min(bytes, WatchedBytes), End = end };
            trap.OnRead = () =>
            {
                Traps.Clear(trap);
                unread.Remove(end);
                feed.NoteRead();
            };
            trap.OnNeighbour = () => (++neighbours == MostNeighbours ? trap.OnRead : null)?.Invoke();
            Traps.Set(trap);
        }

        private readonly Feed feed;
        private readonly Dictionary<ulong, Trap> unread = new Dictionary<ulong, Trap>();

        private const int LeastBytes = 32, WatchedBytes = 64, MostBuffers = 256;
        // After so many slow accesses to other things in its page, a buffer is given the benefit of the doubt.
        private const int MostNeighbours = 20000;
    }
}

// The nRF52840's PDM interface, with a microphone on either clock edge. A recording is what it delivers at any gain.
//
// Renode's model fills a whole buffer at once, and a whole number of them in each second.
using System;
using System.Collections.Generic;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class NrfPdm : NrfPart, ISensorPart
    {
        public NrfPdm(IMachine machine) : base(machine)
        {
            Feed = new Feed(this, "sound") { Unit = 1.0 / 32768, Resolution = 1.0 / 32768 };
            handover = new Handover(Feed);
            sampler = new Sampler(machine, Sample, () => (int)(size - filled) / Channels, Flush);
        }

        public Feed Feed { get; }

        public override void Reset()
        {
            sampler.Run(0);
            base.Reset();
        }

        protected override uint AtReset(long offset) => offset switch { Clock => 0x08400000, GainLeft or GainRight => 0x28, _ => 0 };

        protected override void Task(long task)
        {
            if(task == Start && Flag(Enable, 0) && sampler.Rate == 0)
            {
                Latch();
                // The register is the share of 32 MHz, which a whole divider comes nearest to.
                sampler.Run(32e6 / Math.Floor(Math.Pow(2, 32) / this[Clock]) / (Flag(Ratio, 0) ? 80 : 64));
            }
            else if(task == Stop)
            {
                sampler.Run(0);
                Raise(Stopped);
            }
        }

        private int Channels => Flag(Mode, 0) ? 1 : 2;

        // The pointer is double-buffered: from here on, the firmware may write the next.
        private void Latch()
        {
            (buffer, size, filled) = (this[Pointer], Field(Count, 0, 15), 0);
            Raise(Started);
        }

        private void Sample(double seconds)
        {
            Feed.Advance(seconds, sampler.Rate);
            for(var channel = 0; channel < Channels && filled < size; channel++, filled++)
            {
                pending.AddRange(BitConverter.GetBytes((short)Feed.Counts(channel ^ (int)Field(Mode, 1, 1), Feed.Resolution, 16)));
            }
            if(filled == size)
            {
                Flush();
                handover.Filled(buffer + 2 * size, 2 * size, size / Channels);
                Raise(End);
                Latch();
            }
        }

        private void Flush()
        {
            Store(buffer + 2 * filled - (uint)pending.Count, pending.ToArray());
            pending.Clear();
        }

        private uint buffer, size, filled;
        private readonly Sampler sampler;
        private readonly Handover handover;
        private readonly List<byte> pending = new List<byte>();

        private const long Start = 0x000, Stop = 0x004, Started = 0x100, Stopped = 0x104, End = 0x108;
        private const long Clock = 0x504, Mode = 0x508, GainLeft = 0x518, GainRight = 0x51C, Ratio = 0x520, Pointer = 0x560, Count = 0x564;
    }
}

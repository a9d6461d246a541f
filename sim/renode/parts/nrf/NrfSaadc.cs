// The nRF52840's ADC at a supply of 3 V. It has no limits, and oversampling only takes its time.
using System;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class NrfSaadc : NrfPart, ISensorPart
    {
        public NrfSaadc(IMachine machine) : base(machine)
        {
            Feed = new Feed(this, "voltage");
            handover = new Handover(Feed);
            sampler = new Sampler(machine, Scan);
        }

        public Feed Feed { get; }

        public override void Reset()
        {
            sampler.Run(0);
            base.Reset();
            size = 0;
        }

        protected override uint AtReset(long offset) => offset == Resolution ? 1u : 0;

        protected override void Task(long task)
        {
            switch(Flag(Enable, 0) ? task : -1)
            {
            case Start:
                (buffer, size, this[Amount]) = (this[Pointer], Field(Count, 0, 15), 0);
                Raise(Started);
                break;
            case Sample when Flag(SampleRate, 12):
                sampler.Run(16e6 / Field(SampleRate, 0, 11) / SamplesPerResult);
                break;
            case Sample when ++tasks % SamplesPerResult == 0:
                Scan(Alarm.Now(machine));
                break;
            case Stop:
                sampler.Run(0);
                size = 0;
                Raise(Stopped);
                break;
            case Calibrate:
                Raise(Calibrated);
                Raise(End);
                break;
            }
        }

        // The registers of those that are connected.
        private long[] Channels => Enumerable.Range(0, 8).Select(index => FirstChannel + 16 * index).Where(channel => this[channel] != 0).ToArray();

        private int SamplesPerResult => Channels.Any(channel => Flag(channel + Config, 24)) ? 1 : 1 << (int)Field(Oversample, 0, 4);

        private void Scan(double seconds)
        {
            Feed.Advance(seconds, sampler.Rate);
            Feed.Lose(size == 0 ? 1 : 0);
            var channels = Channels;
            foreach(var channel in channels.TakeWhile(_ => size > 0))
            {
                var column = channels.Select(other => this[other]).Distinct().Count(input => input < this[channel]);
                Store(buffer + 2 * this[Amount]++, BitConverter.GetBytes(Convert(column, channel + Config)));
                Raise(Done);
                Raise(ResultDone);
                if(this[Amount] == size)
                {
                    handover.Filled(buffer + 2 * size, 2 * size, size / channels.Length);
                    size = 0;
                    Raise(End);
                }
            }
        }

        private short Convert(int column, long config)
        {
            var bits = 8 + 2 * (int)Field(Resolution, 0, 2);
            var range = (Flag(config, 12) ? Supply / 4 : 0.6) / Gains[Field(config, 8, 3)];
            var isDifferential = Flag(config, 20);
            Feed.Unit = Feed.Resolution = (Feed.IsSound ? 2 : isDifferential ? 2 * range : range) / (1 << bits);
            var middle = isDifferential ? 0 : 1 << bits - 1;
            return (short)(middle + Feed.Counts(column, Feed.Resolution, bits, Feed.IsSound ? 0 : middle * Feed.Resolution));
        }

        private uint buffer, size;
        private long tasks;
        private readonly Sampler sampler;
        private readonly Handover handover;

        private static readonly double[] Gains = { 1 / 6.0, 1 / 5.0, 1 / 4.0, 1 / 3.0, 1 / 2.0, 1, 2, 4 };
        private const double Supply = 3;
        private const long Start = 0x000, Sample = 0x004, Stop = 0x008, Calibrate = 0x00C;
        private const long Started = 0x100, End = 0x104, Done = 0x108, ResultDone = 0x10C, Calibrated = 0x110, Stopped = 0x114;
        private const long FirstChannel = 0x510, Config = 8, Resolution = 0x5F0, Oversample = 0x5F4, SampleRate = 0x5F8;
        private const long Pointer = 0x62C, Count = 0x630, Amount = 0x634;
    }
}

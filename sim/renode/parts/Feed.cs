// What a sensor senses: recordings, one after another on a tape whose rows the host counts in the same way.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public interface ISensorPart
    {
        Feed Feed { get; }
    }

    public class Feed
    {
        // `kind` is what the host reads files as: sound, acceleration, voltage, temperature or pictures.
        public Feed(IPeripheral owner, string kind) => (this.owner, Kind) = (owner, kind);

        // The fields of all that have been fed, for an event.
        public static object[] States() => fed.SelectMany(feed => feed.State()).ToArray();

        public string Kind { get; }

        // The recording's own, or 0.
        public double Rate { get; private set; }

        public bool IsSound { get; private set; }

        public bool IsLoaded => file != null;

        // What one count of the sensor's 16-bit word stands for, and the least change that it shows.
        public double Unit, Resolution;

        // Takes rows of floats, or of a picture's bytes. Returns its first row on the tape, which is the next to be sampled.
        public long Load(string path, long rows, int channels, double rate, bool isSound)
        {
            if(!IsLoaded)
            {
                fed.Add(this);
            }
            file?.Dispose();
            file = File.OpenRead(path);
            (this.rows, this.channels, Rate, IsSound) = (rows, channels, rate, isSound);
            (first, isFresh, blockStart) = (Taken, true, long.MinValue);
            Loaded?.Invoke();
            return first;
        }

        public event Action Loaded;

        // Moves on to the sample at this time. The sensor's rate is 0 if it samples when it is told to.
        public void Advance(double seconds, double sensorRate)
        {
            if(!IsLoaded)
            {
                return;
            }
            var missed = isFresh || sensorRate != clockRate ? 0 : Math.Max(Math.Round((seconds - sampledAt) * sensorRate) - 1, 0);
            step = Rate == 0 ? 1 : sensorRate > 0 ? Rate / sensorRate : (seconds - sampledAt) * Rate;
            step = Math.Abs(1 / step - 1) <= SameRate ? 1 : step;
            position = isFresh ? first : position + step * (1 + missed);
            began = count++ == 0 ? seconds : began;
            (sampledAt, clockRate, isFresh) = (seconds, sensorRate, false);
            Lose((long)missed);
        }

        // Of the present sample. A recording with fewer channels repeats them.
        public double this[int channel]
        {
            get
            {
                if(!IsLoaded)
                {
                    return Kind == "acceleration" && channel == 2 ? 1 : 0;
                }
                return IsSound && clockRate > 0 && step != 1 ? Resampled(channel % channels) : Value((long)Math.Round(position), channel % channels);
            }
        }

        // The present sample in steps of this size, within a signed number of so many bits.
        public int Counts(int channel, double resolution, int bits, double offset = 0)
        {
            var (counts, limit) = (Math.Round((this[channel] - offset) / resolution), Math.Pow(2, bits - 1));
            clipped += !IsSound && Math.Abs(counts) > limit ? 1 : 0;
            return (int)Math.Clamp(counts, -limit, limit - 1);
        }

        public byte[] Picture()
        {
            var bytes = new byte[channels];
            file.Position = Math.Min((long)Math.Round(position) - first, rows - 1) * channels;
            file.ReadExactly(bytes);
            return bytes;
        }

        // Samples count as lost only between two that the firmware took.
        public void Lose(long samples)
        {
            lostSince = missing == 0 ? Journal.Seconds : lostSince;
            missing += wasRead && IsLoaded ? samples : 0;
        }

        public void NoteRead()
        {
            if(missing > 0)
            {
                Journal.Write("lost", Journal.NameOf(owner), lostSince, missing, Taken);
            }
            (missing, wasRead) = (0, true);
            Journal.NoteActivity();
        }

        private long Taken => count == 0 ? 0 : isFresh ? first : (long)Math.Round(position) + 1;

        private object[] State()
        {
            var rate = clockRate > 0 || count < 2 ? clockRate : (count - 1) / (sampledAt - began);
            return new object[] { Journal.NameOf(owner), Taken, count, began, rate, Unit, Resolution, clipped };
        }

        // After its end, sound is silent and anything else stays as it was.
        private double Value(long row, int channel)
        {
            row -= first;
            if(IsSound && (row < 0 || row >= rows))
            {
                return 0;
            }
            row = Math.Clamp(row, 0, rows - 1);
            if(row < blockStart || row >= blockStart + BlockRows)
            {
                blockStart = Math.Max(row - BlockRows / 4, 0);
                Array.Resize(ref block, BlockRows * channels);
                file.Position = blockStart * channels * sizeof(float);
                file.ReadExactly(MemoryMarshal.AsBytes(block.AsSpan(0, (int)Math.Min(BlockRows, rows - blockStart) * channels)));
            }
            return block[(row - blockStart) * channels + channel];
        }

        // With a Lanczos kernel, which is as wide as the slower of the two rates needs.
        private double Resampled(int channel)
        {
            var (width, sum) = (Math.Max(step, 1), 0.0);
            for(var row = (long)Math.Ceiling(position - Lobes * width); row <= position + Lobes * width; row++)
            {
                var x = Math.PI * (row - position) / width;
                sum += Value(row, channel) * (x == 0 ? 1 : Lobes * Math.Sin(x) * Math.Sin(x / Lobes) / (x * x));
            }
            return sum / width;
        }

        private FileStream file;
        private float[] block;
        private long rows, first, blockStart, count, missing, clipped;
        private int channels;
        private double position, step, began, sampledAt, clockRate, lostSince;
        private bool isFresh, wasRead;
        private readonly IPeripheral owner;
        private static readonly List<Feed> fed = new List<Feed>();

        private const double SameRate = 0.0200001;
        private const int BlockRows = 8192, Lobes = 8;
    }
}

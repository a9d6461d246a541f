// An STM32's camera interface at 8 bits: snapshots or a stream, cropped, with bytes, lines or frames left out.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Stm32Dcmi : Part, IDmaClient
    {
        public Stm32Dcmi(IMachine machine, Ov7670 camera, IDmaRouter dma, string request) : base(machine)
        {
            (this.camera, this.dma, this.request) = (camera, dma, request);
            sampler = new Sampler(machine, Slice);
        }

        public GPIO IRQ { get; } = new GPIO();

        public override void Reset()
        {
            sampler.Run(0);
            base.Reset();
            (lines, slice) = (null, 0);
            IRQ.Unset();
        }

        public void ServeDma()
        {
        }

        public override uint ReadDoubleWord(long offset) => offset switch
        {
            Status => Bit(1, slice == 0),
            Pending => this[Flags] & this[Interrupts],
            _ => this[offset]
        };

        public override void WriteDoubleWord(long offset, uint value)
        {
            this[offset == ClearFlags ? Flags : offset] = offset == ClearFlags ? this[Flags] & ~value : value;
            // Once it has been asked for a frame, the camera runs on.
            sampler.Run(Captures || sampler.Rate > 0 ? camera.FrameRate * Slices : 0);
            lines = Flag(Control, 14) ? lines : null;
            Raise(0);
        }

        private bool Captures => Flag(Control, 14) && Flag(Control, 0);

        // A frame's first slice has its synchronisation, and the last has only its end.
        private void Slice(double seconds)
        {
            if(slice == 0)
            {
                camera.Feed.Advance(seconds, camera.FrameRate);
                var isWanted = Flag(Control, 1) || frames++ % (1 << (int)Field(Control, 8, 2)) == 0;
                lines = Captures && isWanted ? Selected(camera.Frame()) : null;
                word.Clear();
                Raise(Flag(Control, 14) ? Bit(3) : 0);
            }
            else if(lines != null && slice < Slices - 1)
            {
                Send(lines[((slice - 1) * lines.Length / (Slices - 2))..(slice * lines.Length / (Slices - 2))].SelectMany(line => line));
                Raise(Bit(4));
            }
            else if(lines != null)
            {
                Send(new byte[-word.Count & 3]);
                this[Control] &= ~Bit(0, Flag(Control, 1));
                Raise(Bit(0));
            }
            slice = (slice + 1) % Slices;
        }

        private byte[][] Selected(IEnumerable<byte[]> frame)
        {
            if(Flag(Control, 2))
            {
                frame = frame.Skip((int)Field(CropStart, 16, 13)).Take((int)Field(CropSize, 16, 14) + 1)
                    .Select(line => line.Skip((int)Field(CropStart, 0, 14)).Take((int)Field(CropSize, 0, 14) + 1).ToArray());
            }
            var (mode, second) = (Field(Control, 16, 2), Field(Control, 18, 1));
            Func<byte, int, bool> isKept = (_, at) => mode switch { 0 => true, 1 => at % 2 == second, 2 => at % 4 == second, _ => at % 4 / 2 == second };
            return frame.Where((_, y) => !Flag(Control, 19) || y % 2 == Field(Control, 20, 1)).Select(line => line.Where(isKept).ToArray()).ToArray();
        }

        private void Send(IEnumerable<byte> bytes)
        {
            DmaStream stream = null;
            foreach(var value in bytes)
            {
                word.Add(value);
                if(word.Count == 4)
                {
                    stream = stream is { IsEnabled: true } ? stream : dma.StreamFor(request);
                    stream?.Put(BitConverter.ToUInt32(word.ToArray()));
                    this[Flags] |= Bit(1, stream == null);
                    word.Clear();
                }
            }
            stream?.Flush();
        }

        private void Raise(uint flags) => IRQ.Set(((this[Flags] |= flags) & this[Interrupts]) != 0);

        private byte[][] lines;
        private int slice;
        private long frames;
        private readonly Ov7670 camera;
        private readonly IDmaRouter dma;
        private readonly string request;
        private readonly Sampler sampler;
        private readonly List<byte> word = new List<byte>();

        private const long Control = 0x00, Status = 0x04, Flags = 0x08, Interrupts = 0x0C, Pending = 0x10, ClearFlags = 0x14, CropStart = 0x20, CropSize = 0x24;
        private const int Slices = 32;
    }
}
